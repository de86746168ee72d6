// The theme leaves a drawer open over the text when its link leads within the page.
document.addEventListener("click", ({ target }) => {
  target.closest("dialog a[href]")?.closest("dialog").close();
});

// On a phone the list of chapters opens at its top, however late the present one comes.
function showPresentChapter({ target }) {
  if (!target.closest(".primary-toggle")) return;
  requestAnimationFrame(() => document.querySelector("dialog[open] a.current")?.scrollIntoView({ block: "center" }));
}
document.addEventListener("click", showPresentChapter, { capture: true }); // the theme stops this click

// Browsers print no background, so the dark theme's pale ink would land on white paper.
addEventListener("beforeprint", () => {
  const { dataset } = document.documentElement;
  const { theme } = dataset;
  dataset.theme = "light";
  addEventListener("afterprint", () => Object.assign(dataset, { theme }), { once: true });
});
