"use strict";
// Draws the timeline of timeline.go. Users' text reaches the page only through textContent and fillText.
const $ = id => document.getElementById(id);
const data = JSON.parse($("timeline").textContent);
const { texts, times, lanes } = data, count = times.length;
const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

const [FAULT, WAIT, HOLD, SHARED, STALE, NODE, SESSION, OFFLINE, LEADER, DEPOSED, WATCH] = Array(11).keys();
const looks = [
  { name: "fault", fill: "fault", ink: "#000", height: 16 },
  { name: "waits", fill: "wait", height: 20 },
  { name: data.election ? "leads" : "holds", fill: "hold", ink: "#fff", height: 20 },
  { name: "holds shared", fill: "shared", ink: "#000", height: 20 },
  { name: data.election ? "stale leader" : "stale hold", hatch: "shared", height: 20 },
  { name: "node", fill: "node", height: 15 },
  { name: "connected", line: "session", height: 15 },
  { name: "not connected", line: "muted", dash: [3, 3], height: 15 },
  { name: data.election ? "leading server" : "leader", fill: "leader", ink: "#fff", height: 20 },
  { name: "deposed, and does not know yet", hatch: "leader", height: 20 },
  { name: "watch", line: "ink", dash: [1, 3], height: 15 },
];
const named = who => /^\d+$/.test(who) ? "process " + who : who;
const BAR = 6, AXIS = 38, GUTTER = clamp(20 + 8 * lanes.reduce((most, lane) => Math.max(most, named(lane.name).length), 0), 40, 104);
const barAt = (row, i) => ({
  kind: row[i], from: row[i + 1], to: row[i + 2], who: texts[row[i + 3]], about: texts[row[i + 4]], blamed: row[i + 5] === 1,
});

// search returns the first of n indexes that passes a test, which all later ones pass too.
function search(n, passes) {
  let low = 0;
  while (low < n) {
    const middle = (low + n) >> 1;
    if (passes(middle)) n = middle; else low = middle + 1;
  }
  return low;
}
const firstReaching = (row, moment) => BAR * search(row.length / BAR, i => row[BAR * i + 2] >= moment);

const barsOf = row => Array.from({ length: row.length / BAR }, (_, i) => barAt(row, BAR * i));
const waits = barsOf(data.waits);

const rows = [];
let height = AXIS;
for (const lane of lanes) {
  lane.top = height;
  height += 4;
  for (const bars of lane.rows) {
    rows.push({ lane, bars, top: height, height: looks[bars[0]].height });
    height += looks[bars[0]].height + 2;
  }
  lane.bottom = height = Math.max(height + 2, lane.top + 28);
}

// Time. A moment has a position, by one of three scales, and the view is a range of positions.
const timed = times[count - 1] > times[0];
const widths = { squeezed: gap => 1 + Math.log10(1 + gap / 1000), even: () => 1, real: gap => gap };
const positions = new Float64Array(count);
let cursor = data.failure, left = 0, right = 1, margin = 1;

// layOut gives each moment its position. The moments from first to last are to be shown, and decide the margins.
function layOut(first, last) {
  const width = widths[$("scale").value];
  for (let i = 1; i < count; i++) positions[i] = positions[i - 1] + width(Math.max(times[i] - times[i - 1], 0));
  margin = (positions[Math.min(last, count - 1)] - positions[Math.max(first, 0)] || 1) / 7; // room for what is still going on at the end
  show(position(first) - (first < 0 ? 0 : margin / 8), position(last));
}

// showFailure shows everything if that fits, and otherwise the failure with what led to it.
function showFailure() {
  const fits = Math.round((scroller.clientWidth - GUTTER) / 8), last = data.failure + Math.round(fits / 8);
  const first = clamp(data.since - 10, data.failure - 3 * fits, data.failure - Math.round(fits / 3));
  if (count <= fits) layOut(0, count); else layOut(Math.max(first, 0), last >= count - 1 ? count : last);
  const blamed = rows.filter(row => row.bars.some((flag, i) => i % BAR === 5 && flag));
  const hidden = blamed.length && blamed.at(-1).lane.bottom > scroller.clientHeight;
  scroller.scrollTop = hidden ? blamed[0].lane.top - AXIS : 0;
  pick(data.failure);
}

// rescale keeps the same moments in view on another axis.
function rescale() {
  const first = momentFrom(GUTTER), last = right >= position(count) ? count : search(count, i => positions[i] > right) - 1;
  layOut(first, Math.max(last, first + 1));
}
const position = i => i < 0 ? -margin / 8 : i >= count ? positions[count - 1] + margin : positions[i];
const xOf = i => GUTTER + (position(i) - left) / (right - left) * (width - GUTTER);
const positionAt = x => left + (x - GUTTER) / (width - GUTTER) * (right - left);
const momentFrom = x => search(count, i => positions[i] >= positionAt(x));

function show(from, to) {
  const span = clamp(to - from, 1, position(count) - position(-1));
  left = clamp(from, position(-1), position(count) - span);
  right = left + span;
  draw();
}
const zoom = (factor, about = clamp(position(cursor), left, right)) =>
  show(about - (about - left) * factor, about + (right - about) * factor);

const when = i => timed ? (times[i] / 1e6).toFixed(3) + "s" : data.lines ? "line " + data.lines[i] : "#" + (i + 1);
const lasting = us => us >= 1e6 ? (us / 1e6).toFixed(1) + " s" : +(us / 1e3).toPrecision(3) + " ms";

// Drawing. The canvas is as large as what is visible, however many lanes there are.
const canvas = $("canvas"), scroller = $("lanes");
let width = 1, colours = {};

function surface(target, w, h) {
  Object.assign(target, { width: w * devicePixelRatio, height: h * devicePixelRatio });
  Object.assign(target.style, { width: w + "px", height: h + "px" });
  const g = target.getContext("2d");
  g.scale(devicePixelRatio, devicePixelRatio);
  return Object.assign(g, { font: "11px system-ui, sans-serif", textBaseline: "middle" });
}

function box(g, colour, x, y, w, h) {
  g.fillStyle = colours[colour];
  g.fillRect(x, y, w, h);
}

function stroke(g, colour, thickness, dash, ...lines) {
  Object.assign(g, { strokeStyle: colours[colour], lineWidth: thickness });
  g.setLineDash(dash);
  g.beginPath();
  for (const [x0, y0, x1, y1] of lines) {
    g.moveTo(x0, y0);
    g.lineTo(x1, y1);
  }
  g.stroke();
  g.setLineDash([]);
}

// write shortens text to the room that it has, from the front if the end says more.
function write(g, text, colour, x, y, room = Infinity, { keepEnd, backed } = {}) {
  if (room < 26) return;
  const fits = Math.floor(text.length * room / g.measureText(text).width);
  if (fits < text.length) text = keepEnd ? "…" + text.slice(2 - fits) : text.slice(0, fits - 2) + "…";
  if (backed) box(g, "paper", x - 2, y - 7, g.measureText(text).width + 4, 14);
  g.fillStyle = colours[colour] ?? colour;
  g.fillText(text, x, y);
}

function paint(g, look, x, y, w, h) {
  if (look.fill) box(g, look.fill, x, y, w, h);
  if (look.line) stroke(g, look.line, 2, look.dash ?? [], [x, y + h - 1, x + w, y + h - 1]);
  if (look.hatch) {
    for (let at = 0; at < w; at += 5) box(g, look.hatch, x + at, y, Math.min(1.5, w - at), h);
  }
  if (look.blamed) {
    Object.assign(g, { strokeStyle: colours.blame, lineWidth: 2.5 });
    g.strokeRect(x, y, w, h);
  }
}

const locks = new Set();
for (const { bars } of rows) {
  for (let i = 0; i < bars.length; i += BAR) if (bars[i] >= WAIT && bars[i] <= STALE) locks.add(bars[i + 4]);
}

function label(bar, lane) {
  if (bar.kind === LEADER) return "leader";
  if (bar.kind === DEPOSED) return looks[DEPOSED].name;
  if (bar.kind === WATCH) return "watches " + bar.about;
  if (bar.kind === FAULT || bar.kind >= NODE) return bar.about;
  const lock = locks.size > 1 ? bar.about : "";
  return [bar.who === lane.name ? "" : bar.who, looks[bar.kind].name, bar.kind === WAIT && lock ? "for" : "", lock].filter(Boolean).join(" ");
}

function drawRow(g, row, y) {
  const last = momentFrom(width);
  let drawnTo = -1, drawnKind = -1;
  for (let i = firstReaching(row.bars, momentFrom(GUTTER) - 1); i < row.bars.length && row.bars[i + 1] <= last; i += BAR) {
    const bar = barAt(row.bars, i), look = looks[bar.kind];
    const x = Math.max(xOf(bar.from), GUTTER - 4), end = Math.min(xOf(bar.to), width + 4);
    if (end < drawnTo && bar.kind === drawnKind && !bar.blamed) continue;
    const w = Math.max(end - x - 1, bar.kind === FAULT || bar.blamed ? 4 : 1);
    paint(g, bar.blamed ? { ...look, blamed: true } : look, x, y, w, row.height);
    [drawnTo, drawnKind] = [x + w + 1, bar.kind];
    if (bar.kind === FAULT && w < 130) { // a short fault is named beside its mark
      const next = i + BAR < row.bars.length ? xOf(row.bars[i + BAR + 1]) : width;
      write(g, bar.about, "ink", x + w + 4, y + row.height / 2, next - x - w - 8);
    } else if (w > 32) {
      const colour = look.ink ?? (look.line ? "muted" : "ink");
      write(g, label(bar, row.lane), colour, Math.max(x, GUTTER) + 4, y + row.height / 2 - (look.line ? 1 : 0), w - 8,
        { keepEnd: bar.kind === NODE || bar.kind === WATCH, backed: look.hatch });
    }
  }
}

// barIn finds a row's latest bar that has begun by the cursor.
function barIn(row) {
  const i = search(row.bars.length / BAR, i => row.bars[BAR * i + 1] > cursor) - 1;
  return i < 0 ? null : { ...barAt(row.bars, BAR * i), row };
}
const stands = bar => bar.from <= cursor && cursor < bar.to;

// arrows lead from each wait at the cursor to the node that it is for. The node may have just gone.
function arrows() {
  const standing = waits.filter(stands), latest = standing.length ? rows.map(barIn).filter(Boolean) : [];
  return standing.flatMap(wait => {
    const node = latest.find(bar => bar.kind === NODE && bar.about === wait.about);
    const own = latest.filter(bar => bar.kind === WAIT && stands(bar) && (bar.who === wait.who || bar.row.lane.name === wait.who));
    const waiter = own.find(bar => wait.about.startsWith(bar.about + "/")) ?? own[0];
    return node && waiter ? { waiter, node } : [];
  });
}

function drawArrows(g, top) {
  arrows().forEach(({ waiter, node }, i) => {
    const down = Math.sign(node.row.top - waiter.row.top), colour = waiter.blamed ? "blame" : "ink";
    const x = xOf(cursor) + 10 + 12 * (i % 6), y = waiter.row.top + waiter.row.height / 2 - top;
    const tipX = stands(node) ? x : xOf(node.to) - 3 - 8 * (i % 3), tipY = node.row.top + (down > 0 ? 0 : node.row.height) - top;
    const shaft = [[x, y, x, tipY - 9 * down], [x, tipY - 9 * down, tipX, tipY - 9 * down], [tipX, tipY - 9 * down, tipX, tipY]];
    const head = [-4, 4].map(side => [tipX + side, tipY - 6 * down, tipX, tipY]);
    stroke(g, "paper", 4, [], ...shaft, ...head);
    stroke(g, colour, 2, [], ...shaft, ...head);
    box(g, colour, x - 3, y - 3, 6, 6);
  });
}

// flagBox is where the failure's flag goes: on the side of its pole that has room.
function flagBox(g) {
  const pole = xOf(data.failure), w = g.measureText(data.flag).width + 10;
  return { x: pole + w > width && pole <= width ? pole - w : pole, w };
}

function drawAxis(g, bottom) {
  box(g, "paper", 0, 0, width, AXIS);
  box(g, "rule", 0, AXIS - 1, width, 1);
  for (let i = momentFrom(GUTTER); i < count && xOf(i) < width; i = Math.max(i + 1, momentFrom(xOf(i) + 78))) {
    box(g, "muted", xOf(i), AXIS - 16, 1, 16);
    if (xOf(i) + 3 + g.measureText(when(i)).width <= width) write(g, when(i), "muted", xOf(i) + 3, AXIS - 10);
  }
  const first = Math.max(momentFrom(GUTTER), 1), last = Math.min(momentFrom(width), count - 1);
  const failure = xOf(data.failure), flag = flagBox(g);
  for (let i = first; i <= last && last - first < 400; i++) {
    const gap = times[i] - times[i - 1];
    let x = xOf(i - 1), w = xOf(i) - x;
    if (x < flag.x + flag.w && x + w > flag.x) [x, w] = i > data.failure ? [flag.x + flag.w, x + w - flag.x - flag.w] : [x, flag.x - x];
    if (gap >= 5e5 && w >= 40 && x >= GUTTER) {
      box(g, "wait", x + 1, 3, w - 2, 14);
      write(g, lasting(gap), "ink", x + (w - g.measureText(lasting(gap)).width) / 2, 10);
    }
  }
  if (data.overlap) {
    const w = Math.max(xOf(data.overlap[1]) - failure, 3);
    g.globalAlpha = 0.16;
    box(g, "blame", failure, AXIS, w, bottom);
    g.globalAlpha = 1;
    box(g, "blame", failure, AXIS - 3, w, 3);
  }
  box(g, "blame", failure - 1, 2, 2, bottom);
  box(g, "blame", flag.x, 2, flag.w, 16);
  write(g, data.flag, "paper", flag.x + 5, 10);
  stroke(g, "ink", 1.5, [5, 3], [xOf(cursor), AXIS - 16, xOf(cursor), bottom]);
}

function draw() {
  const top = scroller.scrollTop, bottom = scroller.clientHeight;
  const g = surface(canvas, width = scroller.clientWidth, bottom);
  const visible = lane => lane.bottom > top && lane.top < top + bottom;
  const stripe = (lane, i, w) => box(g, i % 2 ? "stripe" : "paper", 0, lane.top - top, w, lane.bottom - lane.top);
  lanes.forEach((lane, i) => visible(lane) && stripe(lane, i, width));
  for (const row of rows) if (row.top + row.height > top && row.top < top + bottom) drawRow(g, row, row.top - top);
  drawArrows(g, top);
  drawAxis(g, bottom);
  g.font = "bold 13px system-ui, sans-serif";
  lanes.forEach((lane, i) => {
    if (!visible(lane)) return;
    stripe(lane, i, GUTTER);
    write(g, named(lane.name), "ink", 8, (Math.max(lane.top - top, AXIS) + Math.min(lane.bottom - top, bottom)) / 2, GUTTER - 12);
  });
  box(g, "paper", 0, 0, GUTTER, AXIS - 1);
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function recolour() {
  const style = getComputedStyle(document.documentElement);
  for (const name of "paper ink muted rule stripe hold shared wait fault blame node session leader".split(" ")) {
    colours[name] = style.getPropertyValue("--" + name);
  }
  const used = new Set();
  for (const { bars } of rows) for (let i = 0; i < bars.length; i += BAR) used.add(bars[i + 5] ? -1 : bars[i]).add(bars[i]);
  const keys = looks.filter((_, kind) => used.has(kind)).concat(used.has(-1) ? { name: "part of the failure", blamed: true } : []);
  $("legend").replaceChildren(...keys.map(look => {
    const key = element("span", look.name), swatch = document.createElement("canvas");
    paint(surface(swatch, 26, 14), look, 1, 1, 24, look.line ? 7 : 12);
    key.prepend(swatch);
    return key;
  }), ...waits.length ? [element("span", "↕ waits on that node")] : []);
}

// The panels, which follow the cursor.
function listSteps() {
  const first = clamp(cursor - 2, 0, Math.max(count - 5, 0)), lines = [];
  for (let i = first; i < Math.min(first + 5, count); i++) {
    const line = element("button", "", texts[data.who[i]] === "!!" ? "cause" : "");
    line.append(element("span", when(i)), element("b", texts[data.who[i]]), element("span", texts[data.what[i]]));
    line.dataset.moment = i;
    if (i === cursor) line.setAttribute("aria-current", "step");
    lines.push(line);
  }
  $("steps").replaceChildren(...lines);
  const chosen = lines[cursor - first];
  $("steps").scrollTop = Math.min(chosen.offsetTop, chosen.offsetTop + chosen.offsetHeight - $("steps").clientHeight);
  $("position").textContent = `Step ${(cursor + 1).toLocaleString("en")} of ${count.toLocaleString("en")}` +
    (data.files ? `, ${data.texts[data.files[cursor]]}:${data.lines[cursor]}` : data.lines ? `, line ${data.lines[cursor]}` : "");
  const story = [...$("story").children], told = story.findLast(line => line.dataset.first <= cursor);
  for (const line of story) line.removeAttribute("aria-current");
  told?.setAttribute("aria-current", "step");
}

function listState() {
  const shown = 12, standing = rows.map(barIn).filter(bar => bar && stands(bar)).sort((a, b) => a.from - b.from), groups = [];
  const ofKind = (...kinds) => standing.filter(bar => kinds.includes(bar.kind));
  const list = (title, bars, words) => {
    const group = element("div", "");
    group.append(element("div", title + (bars.length ? "" : " none"), "muted"));
    bars.slice(0, shown).forEach((bar, i) => group.append(element("div", words(bar, i), bar.blamed ? "entry blamed" : "entry")));
    if (bars.length > shown) group.append(element("div", `and ${bars.length - shown} more`, "entry"));
    groups.push(group);
  };
  const party = bar => named(bar.who) + (bar.kind === STALE ? ": " : " ") + label(bar, { name: bar.who });
  const directoryOf = path => path.slice(0, path.lastIndexOf("/")) || "/", nameOf = path => path.slice(path.lastIndexOf("/") + 1);
  const nodes = ofKind(NODE), watches = waits.filter(stands);
  const awaited = wait => {
    const node = nodes.find(bar => bar.about === wait.about);
    return node ? `${node.who}'s ${nameOf(node.about)}` : wait.about;
  };

  list(data.election ? "Leaders:" : "Holders:", ofKind(HOLD, SHARED, STALE), party);
  if (!data.recorded && !nodes.length) list("Nodes:", []);
  for (const [directory, queue] of Map.groupBy(nodes, bar => directoryOf(bar.about))) {
    list(`Nodes in ${directory}, oldest first:`, queue, (bar, i) => `${i + 1}. ${nameOf(bar.about)} (${bar.who})`);
  }
  // A thread that asks for several locks at once has a bar for each.
  const waiters = [...Map.groupBy(ofKind(WAIT), bar => bar.who).values()].map(own =>
    own.length === 1 ? own[0] : { ...own[0], about: "", blamed: own.some(bar => bar.blamed) });
  list("Waiters, earliest first:", waiters, bar =>
    [party(bar), watches.filter(wait => wait.who === bar.who).map(awaited).join(" and ")].filter(Boolean).join(" on "));
  if (ofKind(WATCH).length) list("Watches that stay:", ofKind(WATCH), bar => `${bar.who} on ${bar.about}`);
  if (rows.some(row => row.bars[0] === LEADER)) {
    list("Leading server:", ofKind(LEADER, DEPOSED).reverse(), bar => bar.row.lane.name + (bar.kind === DEPOSED ? " is " + label(bar) : " leads"));
  }
  const troubles = ofKind(FAULT, OFFLINE);
  if (troubles.length) list("Faults and lost connections:", troubles, bar => `${bar.row.lane.name}: ${bar.about}`);
  $("queue").replaceChildren(...groups);
}

function pick(moment) {
  cursor = clamp(moment, 0, count - 1);
  const at = position(cursor), span = right - left;
  if (at < left || at > right) show(at - span / 2, at + span / 2); else draw();
  listSteps();
  listState();
}

// Input.
const actions = {
  back: () => pick(cursor - 1), forward: () => pick(cursor + 1),
  failure: showFailure,
  in: () => zoom(0.5), out: () => zoom(2), whole: () => show(position(-1), position(count)),
};
const keys = { ArrowLeft: "back", ArrowRight: "forward", f: "failure", F: "failure", "+": "in", "=": "in", "-": "out", 0: "whole" };
for (const [id, action] of Object.entries(actions)) $(id).onclick = action;
function press(e) {
  if (!keys[e.key] || e.ctrlKey || e.metaKey || e.altKey) return;
  e.preventDefault();
  actions[keys[e.key]]();
}
addEventListener("keydown", press);
$("story").onclick = $("steps").onclick = e => {
  const line = e.target.closest("button");
  if (line) pick(+line.dataset.moment);
};

let grip = null;
canvas.onpointerdown = e => {
  grip = { x: e.offsetX, left, right, moved: false };
  canvas.setPointerCapture(e.pointerId);
};
canvas.onpointermove = e => {
  if (grip && (grip.moved ||= Math.abs(e.offsetX - grip.x) > 3)) {
    const by = (grip.x - e.offsetX) / (width - GUTTER) * (grip.right - grip.left);
    return show(grip.left + by, grip.right + by);
  }
  const y = e.offsetY + scroller.scrollTop, next = momentFrom(e.offsetX);
  const row = rows.find(r => r.top <= y && y <= r.top + r.height), i = row && firstReaching(row.bars, next);
  const bar = row && i < row.bars.length && row.bars[i + 1] < next && barAt(row.bars, i);
  const edge = moment => moment < 0 || moment >= count ? "…" : when(moment);
  canvas.title = bar ? `${row.lane.name}: ${label(bar, row.lane)}, ${edge(bar.from)} to ${edge(bar.to)}` : "";
};
canvas.onpointerup = e => {
  const next = momentFrom(e.offsetX);
  if (grip && !grip.moved) pick(xOf(next) - e.offsetX < e.offsetX - xOf(next - 1) ? next : next - 1);
  grip = null;
};
canvas.onpointercancel = () => grip = null;
canvas.addEventListener("wheel", e => {
  if (!e.ctrlKey && !e.metaKey) return;
  e.preventDefault();
  zoom(Math.exp(clamp(e.deltaY, -50, 50) / 150), positionAt(e.offsetX));
}, { passive: false });
$("scale").onchange = rescale;
scroller.onscroll = draw;
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").onchange = () => { recolour(); draw(); };
$("porcupine")?.addEventListener("load", ({ target: frame }) => {
  // Its legend has a fixed width, and its rows are numbered in an order of its own. Each box names its process anyway.
  frame.contentDocument.head.append(element("style", "#legend, #canvas text[text-anchor=end] { display: none; } #canvas { margin-top: 0; }"));
  frame.contentWindow.addEventListener("keydown", press);
  const room = 110; // for its tooltips
  frame.style.height = frame.contentDocument.querySelector("#canvas").getBoundingClientRect().bottom + room + "px";
  frame.contentWindow.scrollTo(1e6, 0);
});

if (!timed) Object.assign($("scale"), { value: "even", disabled: true });
$("extent").style.height = height + "px";
recolour();
showFailure();
