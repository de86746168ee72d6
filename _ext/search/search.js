// Ranks and shows the entries of window.bookIndex, which the build writes above this line.
const MOST_RESULTS = 40;
const SNIPPET_WORDS = 45;
const SHORTEST_RESPELT = 5; // a shorter word is one slip away from too many others
const TITLE_WEIGHTS = { term: 400, object: 200, numbered: 100, section: 100, work: 10 };
// A formula counts as one word, so that a snippet never cuts it.
const PIECE = /\\\(.*?\\\)|(?:(?!\\\()\S)+|\s+/g;

/** Words without case, accents or -ize spellings. A number such as 2.14 or A.4 is one word. */
function wordsOf(text) {
  const plain = text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().replaceAll("iz", "is");
  return plain.match(/\b(?:\d+[a-e]?|[a-e])\.(?:\d+|[a-z]\b)|[\p{L}\d]+/gu) ?? [];
}

const isNumber = (word) => /[\d.]/.test(word);
const stem = (word) => word.replace(/(?<=.{4})(?:ing|ed|es|e|s)$/, "");
const matches = (word, wanted) => (isNumber(wanted) ? word === wanted : word.startsWith(wanted));
const found = (words, query) => query.filter((wanted) => words.some((word) => matches(word, wanted)));

/** Zero if a word is missing. A title beats any text, and the more of it is asked for the better. */
function score(entry, query, asked) {
  const isCode = entry.kind === "object" && /[._]/.test(asked);
  if (isCode && entry.title.endsWith(asked.replace(/^sgd\./, "sgdlib."))) return 1000;
  const chapter = asked.match(/^(?:chapter|appendix) (\w+)$/i)?.[1];
  if (chapter && entry.kind === "section" && new RegExp(`^${chapter}a?\\. `, "i").test(entry.title)) return 1000;
  const title = wordsOf(entry.title.replace(/^sgdlib\.(?:[a-z]+\.)?/, ""));
  if (found(title, query).length === query.length) {
    const byNumber = entry.kind === "numbered" && query.some(isNumber);
    // "variance" asks for a section, not for clt_variance.
    const isPartOfName = entry.kind === "object" && !isCode && query.length < title.length;
    return (byNumber ? 1000 : isPartOfName ? 10 : TITLE_WEIGHTS[entry.kind]) + (90 * query.length) / title.length;
  }
  if (entry.kind === "numbered") return 0; // a section has the same text
  const words = wordsOf(`${entry.title} ${entry.text.join(" ")}`);
  const counts = query.map((wanted) => words.filter((word) => matches(word, wanted)).length);
  return Math.min(...counts, 50);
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

/** Whether one letter added, dropped or changed, or two neighbours swapped, turns `a` into `b`. */
function oneSlipApart(a, b) {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const [x, y] = [a.slice(same), b.slice(same)];
  return x.slice(1) === y || x === y.slice(1) || x.slice(1) === y.slice(1) || x === y[1] + y[0] + y.slice(2);
}

/** Replace each word that the book lacks by its commonest near miss, if it has one. */
function respell(entries, words) {
  const counts = new Map();
  for (const { title, text } of entries) {
    for (const word of wordsOf(`${title} ${text.join(" ")}`)) counts.set(word, (counts.get(word) ?? 0) + 1);
  }
  const known = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a));
  return words.map((word) => {
    if (word.length < SHORTEST_RESPELT || isNumber(word) || found(known, [stem(word)]).length) return word;
    return known.find((other) => oneSlipApart(word, other)) ?? word;
  });
}

function showResults({ entries, titles }, asked) {
  const words = respell(entries, wordsOf(asked));
  const query = words.map(stem);
  // Equations and results are numbered apart. Brackets ask for an equation, but (A.4) is an assumption.
  const label = wordsOf(asked.replace(/^\((?!A\.[1-8])(?=\w+\.)/i, "equation ")).map(stem);
  const ranked = (query.length ? entries : [])
    .map((entry) => ({ ...entry, score: score(entry, entry.kind === "numbered" ? label : query, asked) }))
    .filter((entry) => entry.score)
    .sort((a, b) => b.score - a.score);
  const results = ranked.filter((entry, i) => ranked.findIndex(({ url }) => url === entry.url) === i);
  for (const entry of results.slice(0, MOST_RESULTS)) {
    const link = element("a", { href: entry.url }, ...typeset(entry.title, []));
    const chapter = titles[entry.url.split("#")[0]];
    const page = element("small", {}, ...typeset(chapter === entry.title ? "" : chapter, []));
    const context = element("p", { className: "context" }, ...typeset(snippet(entry, query), query));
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
