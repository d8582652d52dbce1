// The page is whole without this. It adds a seed's details on a click, and buttons that copy.
"use strict";
document.documentElement.classList.add("has-script");
const data = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");
const TAGS = { ok: "succeeded", miss: "failed", broke: "broke", fixed: "fixed" };
let shown;

// Strings become text nodes, so nothing in a name or a note is read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

function account(side, index, seed) {
  const [success, result, derived] = side.accounts[side.codes[index]] ?? [true, "not run"];
  const [label, note, by] = side.labels[seed] ?? [];
  return [
    make("dt", {}, side.name),
    make("dd", {},
      make("span", { className: success ? "" : "failed" }, result),
      derived && make("span", { className: "derived" }, derived),
      label && make("span", { className: "label written" }, make("b", {}, label), note && ` ${note}`, by && ` (${by})`)),
  ];
}

function clip([caption, src]) {
  const video = make("video", { src, controls: true, muted: true, loop: true, autoplay: true, playsInline: true });
  return make("figure", {}, video, caption && make("figcaption", {}, caption));
}

function command([name, text], seed) {
  const filled = text.replaceAll(`seed${data.anySeed}`, `seed${String(seed).padStart(5, "0")}`);
  return make("div", { className: "command" },
    make("span", {}, name),
    make("code", {}, filled.replaceAll(data.anySeed, seed)),
    make("button", { type: "button" }, "Copy"));
}

function show(number, index) {
  const grid = data.grids[number];
  const seed = grid.seeds[index];
  if (seed === undefined) return;
  shown = [number, index];
  const outcome = document.querySelector(`[data-grid="${number}"]`).children[index].className;
  dialog.querySelector(".card").replaceChildren(
    make("h3", {}, make("span", { className: `tag ${outcome}` }, TAGS[outcome]), ` ${data.unit} ${seed} `, make("small", {}, grid.name)),
    ...(grid.clips[seed] ?? []).map(clip),
    make("dl", {}, ...grid.sides.flatMap((side) => account(side, index, seed))),
    ...grid.commands.filter(([, text]) => text).map((each) => command(each, seed)));
  if (!dialog.open) dialog.showModal();
}

function nearest(map, event) {
  const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(map.getScreenCTM().inverse());
  const distances = data.grids[map.dataset.map].points.map((point) => (point ? Math.hypot(point[0] - at.x, point[1] - at.y) : Infinity));
  const least = distances.reduce((one, other) => Math.min(one, other));
  return least < 60 ? distances.indexOf(least) : -1;
}

function copy(button) {
  // The clipboard interface needs HTTPS, which a CI server's artifacts may not have.
  getSelection().selectAllChildren(button.previousElementSibling);
  if (!document.execCommand("copy")) return;
  getSelection().removeAllRanges();
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1200);
}

const place = (cell) => Array.prototype.indexOf.call(cell.parentElement.children, cell);
const step = (by) => show(shown[0], shown[1] + by);

document.addEventListener("click", (event) => {
  const { target } = event;
  const map = target.closest("[data-map]");
  if (target.matches(".grid i")) show(target.parentElement.dataset.grid, place(target));
  else if (map) show(map.dataset.map, nearest(map, event));
  else if (target.matches(".command button")) copy(target);
  else if (target.dataset.step) step(Number(target.dataset.step));
});
document.addEventListener("mouseover", ({ target }) => {
  if (!target.matches(".grid i")) return;
  const seed = data.grids[target.parentElement.dataset.grid].seeds[place(target)];
  target.title = `${data.unit} ${seed}: ${TAGS[target.className]}`;
});
document.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (dialog.open && by && !event.target.matches("video")) step(by);
  else if (event.target.matches(".grid") && [" ", "Enter"].includes(event.key)) {
    event.preventDefault();
    show(event.target.dataset.grid, 0);
  }
});
dialog.addEventListener("close", () => dialog.open || dialog.querySelector(".card").replaceChildren());

// A paused clip is mostly covered by its controls, so those in view play.
const player = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting) target.play().catch(() => {});
    else target.pause();
  }
});
if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
  document.querySelectorAll("video").forEach((video) => player.observe(video));
}
