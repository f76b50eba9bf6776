"use strict";
// Draws the lanes of report/viewer.py. Only the stretch in view becomes SVG, so a long take opens as fast as a short one.
const data = JSON.parse(document.getElementById("data").textContent);
const [holder, slider, caption, stopButton] = ["lanes", "place", "status", "stop"].map((id) => document.getElementById(id));
const LEFT = 40, TITLE = 20, GAP = 8, ROW = 26, AXIS = 24, QUIET = "#5b6673", RULE = "#e6eaef";
const view = { start: 0, length: Math.min(data.seconds, Math.max(holder.clientWidth / 70, 4)) };
let width, playhead, playing = null;

const x = (seconds) => LEFT + ((seconds - view.start) / view.length) * (width - LEFT);
const inView = ([from, to]) => to > view.start && from < view.start + view.length;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function add(parent, tag, attributes = {}, text = "") {
  const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return node;
}

function box(parent, [from, to], y, height, attributes) {
  const left = Math.max(x(from), LEFT);
  return add(parent, "rect", { x: left, y, width: Math.max(Math.min(x(to), width) - left - 1, 0.6), height, ...attributes });
}

function playable(node, tip, take, onset) {
  add(node, "title", {}, tip);
  for (const [name, value] of Object.entries({ "data-take": take, "data-onset": onset, "data-tip": tip, tabindex: 0, role: "button" }))
    node.setAttribute(name, value);
}

function drawCurves(svg, lane, top) {
  const first = Math.ceil(view.start / lane.step), last = Math.floor((view.start + view.length) / lane.step);
  const stride = Math.max(Math.floor((last - first) / (3 * width)), 1);
  const traces = lane.series.map(({ y }) => {
    const trace = [];
    for (let at = first; at <= last; at += stride) trace.push([at * lane.step, y[at] ?? null]);
    return trace;
  });
  const values = Float64Array.from(traces.flat().filter(([, y]) => y !== null), ([, y]) => y).sort();
  const odd = Math.floor(0.005 * values.length); // A slip of the tracker must not set the scale.
  const base = lane.base ?? values[odd] ?? 69;
  let low = Math.min(values[odd] ?? base, base), high = Math.max(values.at(-1 - odd) ?? base, base);
  const spare = Math.max((lane.least - (high - low)) / 2, 0.06 * (high - low));
  low -= spare, high += spare;
  const y = (value) => top + ((high - value) / (high - low)) * lane.height;
  const apart = lane.height / (high - low); // Pixels a unit.
  const named = apart >= 14 ? data.steps : apart >= 9 ? "CDEFGAB".split("") : apart >= 4 ? ["C", "E", "G"] : ["C"];
  const tick = lane.pitch ? 1 : ([1, 2, 5, 10, 20, 25, 50, 100].find((step) => step * apart >= 17) ?? 200);
  for (const span of data.shaded.filter(inView)) box(svg, span, top, lane.height, { fill: RULE, class: "unused" });
  for (let value = Math.ceil(low / tick) * tick; value <= high; value += tick) {
    if (lane.pitch && !named.includes(data.steps[value % 12])) continue;
    add(svg, "path", { d: `M${LEFT} ${y(value)}H${width}`, stroke: value === lane.base ? "#9aa3ad" : RULE });
    const label = lane.pitch ? data.steps[value % 12] + (Math.floor(value / 12) - 1) : value;
    add(svg, "text", { x: LEFT - 6, y: y(value) + 4, "text-anchor": "end", fill: QUIET }, label);
  }
  traces.forEach((trace, number) => {
    let d = "", before = null;
    for (const [time, value] of trace) {
      const shown = value !== null && value >= low && value <= high;
      const joined = before !== null && !(lane.pitch && Math.abs(value - before) > 1.5 * stride);
      if (shown) d += `${joined ? "L" : "M"}${x(time).toFixed(1)} ${y(value).toFixed(1)}`;
      before = shown ? value : null;
    }
    add(svg, "path", { d, class: "curve", fill: "none", stroke: lane.series[number].colour, "stroke-width": 1.4, "stroke-linejoin": "round" });
  });
  return lane.height;
}

function drawNotes(svg, lane, top) {
  const notes = lane.notes.filter(inView);
  if (notes.length > width) {
    add(svg, "text", { x: LEFT, y: top + 17, fill: QUIET }, "Zoom in to see the notes.");
    return ROW;
  }
  for (const [from, to, onset, , name, tip] of notes) {
    const note = add(svg, "g", { class: "note" });
    playable(note, `${lane.title}: ${tip}`, lane.take, onset);
    const { x: left, width: room } = box(note, [from, to], top, ROW, { fill: lane.colour, "fill-opacity": 0.22, rx: 3 });
    if (room.baseVal.value > 7.5 * name.length + 2)
      add(note, "text", { x: left.baseVal.value + room.baseVal.value / 2, y: top + 17, "text-anchor": "middle" }, name);
  }
  return ROW;
}

function drawBars(svg, lane, top) {
  for (const [from, to, value, tip] of lane.bars.filter(inView)) {
    const bar = add(svg, "g", { class: "bar" });
    playable(bar, tip, 0, from);
    box(bar, [from, to], top, ROW, { fill: "#f3f5f8" });
    box(bar, [from, to], top + (1 - value) * ROW, value * ROW, { fill: lane.colour });
  }
  return ROW;
}

function drawAxis(svg, top) {
  const step = [0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800].find((each) => (each / view.length) * width > 65) ?? 3600;
  add(svg, "path", { d: `M${LEFT} ${top}H${width}`, stroke: QUIET });
  for (let count = Math.ceil(view.start / step); x(count * step) < width - 16; count++) {
    const time = Math.round(10 * count * step) / 10;
    const label = `${Math.floor(time / 60)}:${(time % 60).toFixed(step < 1 ? 1 : 0).padStart(step < 1 ? 4 : 2, "0")}`;
    add(svg, "path", { d: `M${x(time)} ${top}v4`, stroke: QUIET });
    add(svg, "text", { x: x(time), y: top + 17, "text-anchor": "middle", fill: QUIET }, label);
  }
}

function draw() {
  width = holder.clientWidth;
  view.length = clamp(view.length, Math.min(1, data.seconds), data.seconds);
  view.start = clamp(view.start, 0, data.seconds - view.length);
  Object.assign(slider, { max: data.seconds - view.length, value: view.start, disabled: view.length >= data.seconds });
  holder.replaceChildren();
  const svg = add(holder, "svg", { "font-family": "system-ui, sans-serif", "font-size": 11, fill: "#1d2733" });
  let top = 0;
  for (const lane of data.lanes) {
    add(svg, "text", { x: LEFT, y: top + 14, "font-size": 12, "font-weight": 600, fill: lane.colour ?? "#1d2733" }, lane.title);
    top += TITLE + { curves: drawCurves, notes: drawNotes, bars: drawBars }[lane.kind](svg, lane, top + TITLE) + (lane.kind === "curves" ? GAP : 0);
  }
  drawAxis(svg, top + 4);
  playhead = add(svg, "path", { d: `M0 ${TITLE}V${top + 4}`, stroke: "#1d2733", visibility: "hidden", "pointer-events": "none" });
  svg.setAttribute("viewBox", `0 0 ${width} ${top + 4 + AXIS}`);
}

// Where on the axis a take is at a time of its own; null in a passage that the first take does not play.
function placeOf(take, time) {
  if (take === 0) return time;
  const note = data.lanes.find((lane) => lane.take === take).notes.findLast(([, , onset]) => onset <= time + 0.01);
  if (!note || time > note[3] + 1) return null;
  return note[0] + (note[1] - note[0]) * clamp((time - note[2]) / (note[3] - note[2]), 0, 1);
}

function reveal(place, share) {
  if (place === null || (place >= view.start && place <= view.start + view.length)) return;
  view.start = place - share * view.length;
  draw();
}

function follow() {
  const place = playing && !playing.sound.paused ? placeOf(playing.take, playing.sound.currentTime) : null;
  if (playing?.followed) reveal(place, 0.05);
  playhead.setAttribute("visibility", place === null || x(place) < LEFT ? "hidden" : "visible");
  if (place !== null) playhead.setAttribute("transform", `translate(${x(place)})`);
  stopButton.disabled = !playing || playing.sound.paused;
  if (!stopButton.disabled) playing.frame = requestAnimationFrame(follow);
}

function playFrom(sound, onset) {
  sound.currentTime = onset;
  sound.play().catch(() => {}); // Another click may interrupt it.
  follow();
}

function play(target) {
  const take = Number(target.dataset.take), onset = Number(target.dataset.onset);
  const sound = document.getElementById(`sound${take}`);
  playing?.sound.pause();
  cancelAnimationFrame(playing?.frame);
  caption.textContent = (target.dataset.tip ?? "") + (sound ? "" : " (a pitch curve has no sound to play)");
  reveal(placeOf(take, onset), 0.3);
  if (!holder.contains(target)) document.getElementById("viewer").scrollIntoView({ block: "nearest", behavior: "smooth" });
  playing = sound && { take, sound, followed: true };
  if (sound) {
    // Seeking before the audio has loaded would let its first instant sound.
    const start = () => playing?.sound === sound && playFrom(sound, onset);
    sound.onloadedmetadata = start;
    sound.onerror = () => (caption.textContent = "This browser cannot play the page's audio (Opus in WebM).");
    if (sound.readyState) start();
    else sound.src ||= sound.nextElementSibling.textContent;
  }
}

function move(start, length = view.length) {
  Object.assign(view, { start, length });
  if (playing) playing.followed = false;
  draw();
}

function save() {
  const copy = holder.firstChild.cloneNode(true);
  copy.lastChild.remove(); // The playhead.
  const file = new Blob([new XMLSerializer().serializeToString(copy)], { type: "image/svg+xml" });
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: `${document.title}.svg` }).click();
}

const zoom = (factor) => move(view.start + (view.length * (1 - factor)) / 2, view.length * factor);
document.getElementById("closer").onclick = () => zoom(0.5);
document.getElementById("wider").onclick = () => zoom(2);
document.getElementById("save").onclick = save;
stopButton.onclick = () => playing?.sound.pause();
slider.oninput = () => move(Number(slider.value));
holder.addEventListener("wheel", (event) => {
  if (Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
  event.preventDefault();
  move(view.start + (event.deltaX / width) * view.length);
}, { passive: false });
document.addEventListener("click", ({ target }) => {
  const chosen = target.closest("[data-onset]");
  if (chosen) play(chosen);
});
holder.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.dataset.onset && play(target));
addEventListener("resize", () => holder.clientWidth !== width && draw());
draw();
