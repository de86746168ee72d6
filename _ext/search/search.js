// Ranks and shows the entries of window.bookIndex, which the build writes above this line.
const MOST_RESULTS = 40;
const SNIPPET_WORDS = 45;
const SHORTEST_RESPELT = 5; // a shorter word is one slip away from too many others
const TITLE_WEIGHTS = { term: 400, object: 200, numbered: 100, section: 100, work: 10 };
const PIECE = /\\\(.*?\\\)|(?:(?!\\\()\S)+|\s+/g; // a formula is one piece, so a snippet never cuts it
const FILLER = /^(?:how|wh(?:at|y|en|ere|ich)|is|are|be|do|does|can|should|an?|the|to|of|for|i|my|it|s)$/;

/** Words without case, accents or -ize spellings. A number such as 2.14 or A.4 is one word. */
function wordsOf(text) {
  const plain = text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("iz", "is");
  return plain.match(/\b(?:\d+[a-e]?|[a-f])\.(?:\d+|[a-z]\b)|[\p{L}\d]+/gu) ?? [];
}

const isNumber = (word) => /[\d.]/.test(word);
const stem = (word) => word.replace(/(?<=.{4})(?:ing|ed|es|e|s)$/, "");
const matches = (word, wanted) => (isNumber(wanted) ? word === wanted : word.startsWith(wanted));
const found = (words, query) => query.filter((wanted) => words.some((word) => matches(word, wanted)));
const gist = (words) => words.filter((word) => !FILLER.test(word)).map(stem);

/** A title beats any text, and the more of it is asked for the better. */
function score({ kind, title, text, name, words }, query, asked) {
  const isCode = kind === "object" && /[._]/.test(asked);
  if (isCode && title.endsWith(asked.replace(/^sgd\./, "sgdlib."))) return 1000;
  if (isCode && text.some((passage) => passage.startsWith(`${asked} – `))) return 900; // its parameter
  const chapter = asked.match(/^(?:ch(?:ap|apter)?|app(?:endix)?)\.? (\w+)$/i)?.[1];
  if (chapter && kind === "section" && new RegExp(`^${chapter}a?\\. `, "i").test(title)) return 1000;
  const named = found(name, query).length;
  if (named === query.length) {
    // "variance" asks for a section, not for clt_variance.
    const isPartOfName = kind === "object" && !isCode && named < name.length;
    const weight = kind === "numbered" && query.some(isNumber) ? 1000 : isPartOfName ? 10 : TITLE_WEIGHTS[kind];
    return weight + (90 * named) / Math.max(named, name.length);
  }
  if (kind === "numbered") return 0; // a section has the same text
  // A text needs every word. A term needs only to be mentioned, whatever else a question says.
  const least = Math.min(20, ...query.map((wanted) => words.filter((word) => matches(word, wanted)).length));
  const isMentioned = kind === "term" && gist(name).every((word) => query.includes(word));
  const evidence = isMentioned ? 20 : least;
  return evidence ? evidence + ((kind === "object" ? 10 : 70) * named) / query.length : 0;
}

/** Part of the passage that has most of the query, from just before its first match. */
function snippet(entry, query) {
  if (entry.kind === "numbered") return entry.text.join(" ").replace(`${entry.title}.`, "");
  const hits = (text) => found(wordsOf(text), query).length;
  if (entry.kind !== "section" && hits(entry.title)) return entry.text[0] ?? "";
  const passage = entry.text.reduce((best, text) => (hits(text) > hits(best) ? text : best), entry.text[0] ?? "");
  const pieces = passage.match(PIECE) ?? [];
  const first = pieces.findIndex(hits);
  return first > SNIPPET_WORDS ? `… ${pieces.slice(first - 16).join("")}` : passage;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function typeset(text, query) {
  const pieces = text.match(PIECE) ?? [];
  const shown = pieces.slice(0, 2 * SNIPPET_WORDS).map((piece) => {
    if (piece.startsWith("\\(")) return element("span", { className: "math" }, piece);
    return found(wordsOf(piece), query).length ? element("mark", {}, piece) : piece;
  });
  return shown.length < pieces.length ? [...shown, " …"] : shown;
}

/** Spell out "Thm 2.14", and replace each word that the book lacks by a near miss, if it has one. */
function respell(entries, word, next) {
  if (isNumber(word)) return word;
  const labels = entries.filter(({ kind }) => kind === "numbered").map(({ name }) => name[0]);
  if (next?.includes(".")) return labels.find((label) => label.match(`^${[...word].join(".*")}`)) ?? word;
  const book = entries.flatMap(({ words }) => words);
  if (word.length < SHORTEST_RESPELT || found(book, [stem(word)]).length) return word;
  // Two words are a slip apart if they agree once each has lost at most one letter.
  const cuts = (whole) => [whole, ...[...whole].map((_, i) => whole.slice(0, i) + whole.slice(i + 1))];
  const own = new Set(cuts(word));
  const near = book.filter((other) => cuts(other).some((cut) => own.has(cut))).sort();
  return near[near.length >> 1] ?? word; // the median, which is the majority if there is one
}

/** The query under each name of a term that it mentions in full, run together or by its initials. */
function rephrase(entries, query) {
  const [line, terms] = [` ${query.join(" ")} `, entries.filter(({ kind }) => kind === "term")];
  return terms.flatMap(({ name, text }) => {
    const forms = name.length > 1 ? [name, [name.join("")], [name.map((word) => word[0]).join("")]] : [name];
    const said = forms.map((form) => ` ${gist(form).join(" ")} `).find((form) => line.includes(form));
    const names = terms.filter((other) => said && other.text[0] === text[0]).map((other) => gist(other.name));
    if (said !== line) names.push(...names.map(([first]) => [first])); // as in "Choosing the step"
    return names.map((other) => line.replace(said, ` ${other.join(" ")} `).trim().split(" "));
  });
}

function showResults({ entries, titles }, asked) {
  for (const entry of entries) {
    entry.name = wordsOf(entry.title.replace(/^sgdlib\.(?:[a-z]+\.)?/, ""));
    entry.words = wordsOf(`${entry.title} ${entry.text.join(" ")}`);
  }
  const words = wordsOf(asked).map((word, i, all) => respell(entries, word, all[i + 1]));
  const query = gist(words);
  // Equations and results are numbered apart. Brackets ask for an equation, but (A.4) is an assumption.
  const label = /^\((?!A\.[1-8])\w+\./i.test(asked) ? ["equation", ...query] : query;
  const rate = (entry, query) => score(entry, entry.kind === "numbered" ? label : query, asked);
  const ranked = (query.length ? [query, ...rephrase(entries, query)] : []) // the first counts double
    .flatMap((query, i) => entries.map((entry) => ({ ...entry, query, score: rate(entry, query) / (i ? 2 : 1) })))
    .filter((entry) => entry.score)
    .sort((a, b) => b.score - a.score);
  const results = ranked.filter((entry, i) => ranked.findIndex(({ url }) => url === entry.url) === i);
  for (const entry of results.slice(0, MOST_RESULTS)) {
    const link = element("a", { href: entry.url }, ...typeset(entry.title, []));
    const chapter = titles[entry.url.split("#")[0]];
    const page = element("small", {}, ...typeset(chapter === entry.title ? "" : chapter, []));
    const context = element("p", { className: "context" }, ...typeset(snippet(entry, entry.query), entry.query));
    document.querySelector("ul.search").append(element("li", {}, link, page, context));
  }
  const count = results.length > MOST_RESULTS ? `The best ${MOST_RESULTS} of ${results.length}` : results.length;
  const instead = words.join() === wordsOf(asked).join() ? "" : ` for “${words.join(" ")}”`;
  document.querySelector(".search-summary").textContent = results.length
    ? `${count} ${results.length === 1 ? "result" : "results"}${instead}.`
    : `${asked ? "Nothing found. " : ""}Try a term, a function, or a number such as (3.9).`;
}

const field = document.querySelector(".bd-search-container input");
field.value = new URLSearchParams(location.search).get("q")?.trim() ?? "";
if (!field.value) field.focus();
showResults(window.bookIndex, field.value);
