// Puts the server's HTML on the page. The server has escaped all text in it.
const shown = new Map();
const opened = new Map();

export function element(html) {
  return Object.assign(document.createElement("div"), { innerHTML: html });
}

/** What the user has opened or closed stays so, and the keyboard keeps its place. */
export function show(parts) {
  for (const [id, html] of Object.entries(parts)) {
    if (shown.get(id) === html) continue;
    shown.set(id, html);
    const part = document.getElementById(id);
    const controls = () => [...part.querySelectorAll("button, summary")];
    const focused = controls().indexOf(document.activeElement);
    part.innerHTML = html;
    for (const details of part.querySelectorAll("details")) {
      details.open = opened.get(details.dataset.key) ?? details.open;
    }
    controls()[focused]?.focus({ preventScroll: true });
  }
}

addEventListener("click", (event) => {
  const details = event.target.closest?.("summary")?.parentElement;
  if (details?.dataset.key) opened.set(details.dataset.key, !details.open);
});
