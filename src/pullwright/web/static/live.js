// Keeps the queues on the page up to date, without taking the focus away.
const region = document.getElementById("live");
const state = document.getElementById("live-state");
const toggle = document.getElementById("live-toggle");
let shown;

async function refresh() {
  if (toggle.checked && !document.hidden) {
    try {
      const response = await fetch("?live", { signal: AbortSignal.timeout(20000) });
      if (!response.ok) throw new Error(response.status);
      const html = await response.text();
      if (html !== shown && !region.matches(":active")) {
        const focused = region.contains(document.activeElement) && document.activeElement;
        region.innerHTML = shown = html;
        if (focused) {
          const name = (it) => it.getAttribute("href") ?? it.getAttribute("aria-label");
          const same = [...region.querySelectorAll("a, button")].find((it) => name(it) === name(focused));
          (same ?? region).focus({ preventScroll: true });
        }
      }
      state.hidden = true;
    } catch {
      state.hidden = false;
    }
  }
  setTimeout(refresh, 2000);
}

toggle.parentElement.hidden = false;
setTimeout(refresh, 2000);
