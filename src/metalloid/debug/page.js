"use strict";
const root = document.getElementById("trace");
const trace = JSON.parse(root.dataset.trace);
const threads = new Map(Object.entries(trace.threads));
const origins = new Map(Object.entries(trace.origins));

// Users' text only ever becomes text nodes.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}
const panel = (title, ...children) => make("section", { className: "panel" }, make("h3", {}, title), ...children);
const cell = (className, words) => make("td", { className }, words);

// Threads

const picker = make("select", { id: "thread", ariaLabel: "thread", onchange: () => showStep(Infinity) });
for (const key of threads.keys()) picker.append(make("option", { value: key }, `(${key.replaceAll(",", ", ")})`));
const slider = make("input", { id: "step", type: "range", min: 0, ariaLabel: "step" });
slider.oninput = () => showStep(+slider.value);
const button = (label, by) => make("button", { onclick: () => showStep(+slider.value + by) }, label);
const status = make("span", { className: "faint" });
const lanes = make("span", { className: "lanes", title: "the lanes that ran this line" });
const variables = make("pre", { id: "variables" });
const listing = make("tbody");
const scroller = make("div", { className: "listing" }, make("table", { className: "source" }, listing));
const rows = new Map();

trace.lines.forEach(([file, line, source, place], at) => {
  const [lastFile, lastLine] = trace.lines[at - 1] ?? [];
  if (file !== lastFile || line !== lastLine + 1)
    listing.append(make("tr", {}, cell("", ""), cell("text faint", file === lastFile ? "…" : file), cell("", "")));
  const row = make("tr", {}, cell("faint", line), cell("text", source), cell("text values", ""));
  listing.append(row);
  if (place >= 0) rows.set(place, Object.assign(row, { file, line, onclick: () => visit(place) }));
});

// Goes to the thread's next visit to a line.
function visit(place) {
  const visits = threads.get(picker.value).flatMap((step, at) => (step[0] === place ? [at] : []));
  if (visits.length) showStep(visits.find((at) => at > +slider.value) ?? visits[0]);
}

function showStep(wanted) {
  const steps = threads.get(picker.value) ?? [];
  if (!steps.length) return;
  const now = Math.max(0, Math.min(wanted, steps.length - 1));
  const [place, mask, , name] = steps[now];
  slider.max = steps.length - 1;
  slider.value = now;
  status.textContent = `step ${now + 1} of ${steps.length}, in ${name}`;
  const isOn = (lane) => (BigInt(`0x${mask}`) >> BigInt(lane)) & 1n;
  lanes.replaceChildren(...Array.from({ length: trace.width }, (_, at) => make("i", { className: isOn(at) ? "on" : "" })));

  const latest = new Map();
  for (const [where, , , , values] of steps.slice(0, now + 1)) {
    const known = latest.get(where) ?? { visits: 0, values: [] };
    latest.set(where, { visits: known.visits + 1, values: values.length ? values : known.values });
  }
  for (const [where, row] of rows) {
    const { visits = 0, values = [] } = latest.get(where) ?? {};
    const words = values.map(([name, value]) => `${name} =${value.includes("\n") ? "\n" : " "}${value}`).join(", ");
    row.className = where === place ? "ran now" : visits ? "ran" : "faint";
    row.lastChild.replaceChildren(words, make("small", {}, visits > 1 ? ` ×${visits}` : ""));
  }
  scroller.scrollTop = rows.get(place).offsetTop - scroller.clientHeight / 2;

  const known = new Map();
  for (let at = now; at >= 0; at = steps[at][2])
    for (const [name, value] of steps[at][4].toReversed()) if (!name.includes("[") && !known.has(name)) known.set(name, value);
  const lines = [...known].reverse().map(([name, value]) => `${name} = ${value.replaceAll("\n", `\n${" ".repeat(name.length + 3)}`)}`);
  variables.textContent = lines.join("\n");
}

// Buffers

const answer = make("div", { id: "origin" }, make("p", { className: "faint" }, "Click an element to see where it came from."));
const pictures = trace.buffers.map((buffer) => {
  const bytes = Uint8Array.from(atob(buffer.values), (letter) => letter.charCodeAt(0));
  const values = new Float32Array(bytes.buffer);
  const scale = Math.max(1, Math.floor(Math.min(18, 400 / buffer.columns.length, 160 / buffer.rows.length)));
  const canvas = make("canvas", { width: buffer.columns.length * scale, height: buffer.rows.length * scale });
  const indexAt = (at) => {
    const texel = Math.floor(at / buffer.channels);
    const [row, column] = [Math.floor(texel / buffer.columns.length), texel % buffer.columns.length];
    return (buffer.rows[row] * buffer.stride + buffer.columns[column]) * buffer.channels + (at % buffer.channels);
  };
  const under = (event) => {
    const box = canvas.getBoundingClientRect();
    const along = (distance, size, count) => Math.min(count - 1, Math.max(0, Math.floor((distance / size) * count)));
    const row = along(event.clientY - box.top, box.height, buffer.rows.length);
    return (row * buffer.columns.length + along(event.clientX - box.left, box.width, buffer.columns.length)) * buffer.channels;
  };
  const valueAt = (at) => Number(values[at].toPrecision(7));
  canvas.onclick = (event) => under(event) < values.length && explain(buffer.name, indexAt(under(event)), valueAt(under(event)));
  canvas.onmousemove = (event) => {
    const at = under(event);
    canvas.title = at < values.length ? `${buffer.name}[${indexAt(at)}] = ${valueAt(at)}` : "";
  };
  return { ...buffer, values, scale, canvas, indexAt, wrong: new Set(buffer.wrong) };
});

// Wrong elements are red, NaN and infinity magenta, and those that are marked orange.
function paint({ values, channels, columns, scale, canvas, indexAt, wrong }, marked) {
  const finite = values.filter(Number.isFinite);
  const [least, most] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b), finite[0] ?? 0));
  const level = (at) => (most > least ? (values[at] - least) / (most - least) : 0.5);
  const context = canvas.getContext("2d");
  for (let at = 0; at < values.length; at += channels) {
    const parts = Array.from({ length: channels }, (_, channel) => at + channel);
    let colour = `hsl(212 ${65 - 20 * level(at)}% ${18 + 70 * level(at)}%)`;
    if (channels > 1) colour = `rgb(${[0, 1, 2].map((channel) => (channel < channels ? 255 * level(at + channel) : 0))})`;
    if (parts.some((each) => !Number.isFinite(values[each]))) colour = "#f0f";
    if (parts.some((each) => wrong.has(each))) colour = `hsl(355 80% ${38 + 25 * (level(at) || 0)}%)`;
    if (parts.some((each) => marked.has(indexAt(each)))) colour = "#ffb020";
    context.fillStyle = colour;
    const [texel, side] = [at / channels, scale - (scale > 7)];
    context.fillRect((texel % columns.length) * scale, Math.floor(texel / columns.length) * scale, side, side);
  }
}

function explain(name, index, value) {
  const element = `${name}[${index}]`;
  const origin = origins.get(element);
  const inputs = new Map(Object.entries(origin?.inputs ?? {}));
  for (const each of pictures) paint(each, new Set([...(inputs.get(each.name) ?? []), ...(each.name === name ? [index] : [])]));
  if (!origin) {
    const isUnknown = origin === undefined && pictures.find((each) => each.name === name).isOutput;
    const words = isUnknown ? `This page does not hold its origin: ask with --why '${element}'.` : "Nothing wrote it.";
    return answer.replaceChildren(make("p", {}, `${element} = ${value}. ${words}`));
  }
  const chain = origin.chain.map(([line, source, words]) => make("tr", { title: source }, cell("faint", line), cell("text", words)));
  answer.replaceChildren(...origin.summary.map((line) => make("p", {}, line)), make("table", { className: "source chain" }, ...chain));
  if (!threads.has(origin.thread)) return answer.append(make("p", { className: "faint" }, `For its steps, pass --thread ${origin.thread}.`));
  picker.value = origin.thread;
  const steps = threads.get(origin.thread);
  const isThere = ([place]) => rows.get(place).file === origin.file && rows.get(place).line === origin.line;
  const writing = steps.findLastIndex((step) => step[4].some(([assigned]) => assigned === element));
  showStep(writing >= 0 ? writing : steps.findLastIndex(isThere));
}

const figures = pictures.map(({ name, about, canvas }) =>
  make("figure", {}, make("figcaption", {}, make("code", {}, name), make("small", {}, ` ${about}`)), canvas),
);
const total = trace.grid.reduce((a, b) => a * b);
const rest = make("small", {}, threads.size < total ? `This page holds ${threads.size} of ${total} threads. --thread adds others.` : "");
const controls = make("div", { className: "controls" }, picker, button("◀", -1), button("▶", 1), slider);
root.append(
  make(
    "div",
    { className: "columns" },
    make("div", { className: "memory" }, panel("Buffers and textures", make("div", { className: "pictures" }, ...figures)), panel("Origin", answer)),
    make(
      "div",
      { className: "thread" },
      panel("Thread", controls, make("p", { className: "controls" }, lanes, status), scroller, rest),
      panel("Variables", variables),
    ),
  ),
);
for (const each of pictures) paint(each, new Set());
showStep(Infinity);
for (const [name, index] of trace.opened) explain(name, index);
