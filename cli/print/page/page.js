// Draws what `tenon inspect --json` prints. Names come from strangers, so they enter the page only as text nodes.
"use strict";

const report = JSON.parse(document.getElementById("report").textContent);
const plans = report.run ? report.run.stages : [report];
const profile = report.profile ?? [];
const rowHeight = 24;

function fill(element, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  for (const child of children.flat()) if (child !== null) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(id, ...children) {
  const element = document.getElementById(id);
  element.replaceChildren();
  return fill(element, {}, children);
}

const sum = (list, value) => list.reduce((total, item) => total + value(item), 0);
const most = (list, value) => list.reduce((best, item) => Math.max(best, value(item)), 0);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function grouped(list, keyOf) {
  const groups = new Map();
  for (const item of list) (groups.get(keyOf(item)) ?? groups.set(keyOf(item), []).get(keyOf(item))).push(item);
  return [...groups.values()];
}

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[unit]}`.trim();
}
const bytes = (count) => scaled(count, ["B", "kB", "MB", "GB"]);
const time = (ms) => scaled(ms * 1000, ["µs", "ms", "s"]);
const amount = (count) => scaled(count, ["", "k", "M", "G", "T"]);
const typeOf = ({ dtype, shape }) => `${dtype} [${shape ? shape.map((size) => size ?? "?").join(", ") : "..."}]`;

// A node is such as `Conv "stem"`.
const operatorOf = (node) => node.split(' "', 1)[0];
const nameOf = (node) => node.slice(operatorOf(node).length + 2, -1);
const tail = (name, length) => (name.length > length ? `…${name.slice(1 - length)}` : name);
const operatorsOf = (step) => (step.backend === null ? "copy" : [...new Set(step.nodes.map(operatorOf))].join(" + "));

const backends = [...new Set(plans.flatMap((plan) => plan.partitions.map((partition) => partition.backend)))];
const palette = ["#2f6fdb", "#0e9384", "#b54fc4", "#c77700", "#5f6ad1", "#6b8e23"];
const colourOf = (backend) => palette[backends.indexOf(backend) % palette.length] ?? "#8a94a6";
const tint = (backend) => `--colour: ${colourOf(backend)};`;
const chip = (backend) => html("span", { class: "chip", style: tint(backend) }, backend);
const bar = (fraction, backend) => html("span", { class: "bar", style: `${tint(backend)} width: ${100 * fraction}%` });
const muted = (text) => html("p", { class: "muted" }, text);

/** Each column is a title, and then perhaps a width and a class. */
function table(columns, rows) {
  const titles = columns.map(([title, width = "auto", kind = ""]) =>
    html("th", { class: kind, style: `width: ${width}` }, title));
  const cell = (content, index) =>
    html("td", { class: columns[index][2] ?? "", title: typeof content === "string" ? content : "" }, content);
  const body = rows.map((row) => html("tr", {}, row.map(cell)));
  return html("div", { class: "table" }, html("table", {}, html("tr", {}, titles), body));
}

function showFigures() {
  const partitions = plans.flatMap((plan) => plan.partitions);
  const ms = sum(profile, (step) => step.ms);
  const macs = sum(profile.length ? profile : plans, (each) => each.macs);
  const figure = (title, value, remark) =>
    html("div", { class: "figure" }, muted(title), html("strong", {}, value), muted(remark));
  show("figures",
    figure("One run", profile.length ? time(ms) : "not timed", `on ${backends.join(", ") || "no backend"}`),
    figure("Multiply-accumulates", amount(macs), ms && macs ? `${amount((macs / ms) * 1000)} a second` : ""),
    figure("Arena", bytes((report.run ?? report).arena_bytes),
      `${bytes(most(plans, (plan) => plan.peak_live_bytes))} live at the peak`),
    figure("Copied by a run", bytes(sum(plans, (plan) => plan.bytes_copied)), counted(partitions.length, "partition")),
    figure("Nodes", sum(partitions, (part) => part.nodes.length).toLocaleString("en"),
      `in ${counted(sum(partitions, (part) => part.steps.length || 1), "step")}`));
}

function showPorts(id) {
  const scale = (q) => (!q ? "" : q.axis === undefined ? `${q.scale.toPrecision(4)}, ${q.zero_point}` : `axis ${q.axis}`);
  const isQuantized = report[id].some((port) => port.quantization);
  const columns = [["Name"], ["Type"], ...(isQuantized ? [["Scale, zero point", "130px"]] : [])];
  const here = (port) => (port.planned_shape && port.shape?.includes(null) ? ` as [${port.planned_shape.join(", ")}]` : "");
  const row = (port) => [port.name, typeOf(port) + here(port), scale(port.quantization)].slice(0, columns.length);
  show(id, table(columns, report[id].map(row)));
}

function showTimes(id, groups, titleOf) {
  if (!profile.length) return show(id, muted("The model was not run. Give it input files."));
  const entries = groups.map((steps) => ({ steps, ms: sum(steps, (step) => step.ms) })).sort((a, b) => b.ms - a.ms);
  const row = ({ steps, ms }) => [titleOf(steps), bar(ms / (entries[0].ms || 1), steps[0].backend), time(ms),
    `${(100 * sum(steps, (step) => step.share)).toFixed(1)}%`];
  show(id, table([["Step"], ["", "20%"], ["Time", "76px", "number"], ["Share", "62px", "number"]],
    entries.slice(0, 100).map(row)));
}

function showPlacement(plan) {
  const end = (index) => (index === null ? "caller" : `#${index} ${plan.partitions[index].backend}`);
  const share = (parts) => [chip(parts[0].backend), parts[0].memory, `${parts.length}`,
    `${sum(parts, (part) => part.nodes.length)}`, amount(sum(parts, (part) => part.macs))];
  const edge = ({ from, to, kind, ...tensor }) => [`${end(from)} → ${end(to)}`,
    html("span", { class: kind === "copy" ? "alert" : "" }, kind), typeOf(tensor), bytes(tensor.bytes)];
  const refusals = plan.partitions.flatMap((part) => part.details.flatMap((node, index) =>
    node.refusals.map((refusal) => ({ ...refusal, operator: operatorOf(part.nodes[index]) }))));
  const reasons = grouped(refusals, (refusal) => JSON.stringify(refusal)).map((alike) =>
    [alike[0].backend, `${alike.length} × ${alike[0].operator}`, alike[0].reason]);
  show("placement",
    html("div", { class: "pair" },
      table([["Backend"], ["Memory"], ...["Partitions", "Nodes", "MACs"].map((title) => [title, "17%", "number"])],
        grouped(plan.partitions, (part) => part.backend).map(share)),
      table([["Edge"], ["Kind", "60px"], ["Tensor"], ["Size", "76px", "number"]], plan.edges.map(edge))),
    reasons.length ? [html("h3", {}, "Refusals"), table([["By", "110px"], ["Nodes", "190px"], ["Reason", "auto", "prose"]], reasons)] : []);
}

function arenaChart(pool) {
  const [left, right, top, bottom] = [64, 1190, 10, 290];
  const ticks = most(pool.buffers, (buffer) => buffer.upper) || 1;
  const x = (tick) => left + ((right - left) * tick) / ticks;
  const y = (offset) => bottom - ((bottom - top) * offset) / pool.arena_bytes;
  const level = (offset, kind) => svg("line", { class: kind, x1: left, x2: right, y1: y(offset), y2: y(offset) });
  const grid = [0, 0.25, 0.5, 0.75, 1].map((part) => part * pool.arena_bytes).flatMap((offset) =>
    [level(offset, ""), svg("text", { x: left - 8, y: y(offset) + 4, "text-anchor": "end" }, bytes(offset))]);
  const box = ({ lower, upper, size, offset }, index) =>
    svg("rect", { x: x(lower), y: y(offset + size), width: Math.max(x(upper) - x(lower) - 0.5, 0.5),
      height: Math.max(y(offset) - y(offset + size) - 0.5, 0.5), fill: `hsl(${200 + ((index * 13) % 50)} 65% ${48 + ((index * 7) % 24)}%)` },
    svg("title", {}, `${size.toLocaleString("en")} bytes at offset ${offset.toLocaleString("en")}`));
  return [
    html("h3", {}, `${pool.memory}: ${counted(pool.buffers.length, "buffer")} in ${bytes(pool.arena_bytes)}`),
    svg("svg", { viewBox: "0 0 1200 316", role: "img", "aria-label": "Buffers by lifetime and offset" },
      grid, pool.buffers.map(box), level(pool.peak_live_bytes, "peak"),
      svg("text", { x: left, y: 310 }, "start of the run"),
      svg("text", { x: (left + right) / 2, y: 310, "text-anchor": "middle" },
        `dashed: the ${bytes(pool.peak_live_bytes)} that live at once, which no plan can beat`),
      svg("text", { x: right, y: 310, "text-anchor": "end" }, "end")),
  ];
}

/** One for each input, partition, node and output. The profile lists a stage's steps in the partitions' order. */
function rowsOf(plan, stage) {
  const timed = profile.filter((step) => step.stage === stage && step.backend !== null);
  const ports = (kind) => plan.tensors.flatMap((tensor, index) => (tensor[kind] === undefined ? [] :
    [{ operator: kind, name: tensor[kind], inputs: kind === "input" ? [] : [index], outputs: kind === "input" ? [index] : [] }]));
  const partitions = plan.partitions.flatMap((part, partition) => {
    const isWhole = timed[0]?.kernel === "the whole partition";
    const times = timed.splice(0, isWhole ? 1 : part.steps.length);
    const rows = part.nodes.map((node, index) =>
      ({ ...part.details[index], operator: operatorOf(node), name: nameOf(node), backend: part.backend, partition }));
    part.steps.forEach((step, index) => {
      for (const node of step.nodes) Object.assign(rows[node], { step, timing: isWhole ? undefined : times[index] });
      if (step.nodes.length) rows[step.nodes[0]].opens = true;
    });
    const total = times.length ? `, ${time(sum(times, (step) => step.ms))}` : "";
    const heading = `partition ${partition}: ${counted(rows.length, "node")}${total}`;
    return [{ heading, backend: part.backend, inputs: [], outputs: [] }, ...rows];
  });
  return [...ports("input"), ...partitions, ...ports("output")];
}

/** Gives each tensor a lane from its maker to its last reader, and each row the lane of its dot. */
function assignLanes(rows) {
  const wires = new Map();
  rows.forEach((row, index) => {
    for (const tensor of row.inputs) wires.get(tensor)?.readers.push(index);
    for (const tensor of row.outputs) wires.set(tensor, { maker: index, readers: [] });
  });
  const busyUntil = [];
  rows.forEach((row, index) => {
    const ending = row.inputs.map((tensor) => wires.get(tensor)).filter((wire) => wire?.readers.at(-1) === index);
    const firstFree = () => [...busyUntil, 0].findIndex((until) => until <= index);
    row.lane = ending.length ? Math.min(...ending.map((wire) => wire.lane)) : firstFree();
    row.outputs.forEach((tensor, result) => {
      const wire = wires.get(tensor);
      wire.lane = result === 0 ? row.lane : firstFree();
      busyUntil[wire.lane] = wire.readers.at(-1) ?? index;
    });
  });
  return wires;
}

function showDetails(row, plan) {
  const item = (title, lines) => (lines.length ? [html("h3", {}, title), ...lines.map((line) => html("p", {}, line))] : []);
  const tensors = (ids) => ids.map((id) => typeOf(plan.tensors[id]) + (plan.tensors[id].constant ? ", constant" : ""));
  const { step, timing } = row;
  show("details", html("h2", {}, `${row.operator} `, row.backend ? chip(row.backend) : null), html("p", {}, row.name),
    item("Reads", tensors(row.inputs)),
    item("Writes", tensors(row.outputs)),
    item("Multiply-accumulates", row.macs ? [amount(row.macs)] : []),
    item(step?.nodes.length > 1 ? `Kernel, for ${step.nodes.length} nodes` : "Kernel",
      step ? [step.kernel || "unnamed", ...(step.fallback ? ["It runs in ref's plain loops."] : [])] : []),
    item("Time of the step", timing ? [`${time(timing.ms)}, ${(100 * timing.share).toFixed(1)}% of a run`,
      ...(timing.macs ? [`${timing.gmacs_per_second.toFixed(1)} GMAC/s`] : [])] : []),
    (row.refusals ?? []).flatMap(({ backend, reason }) => item(`Not on ${backend}`, [reason])));
}

function rowElement(row, plan, slowest) {
  if (row.heading) return html("div", { class: "row heading", style: tint(row.backend) }, chip(row.backend), row.heading);
  const timing = row.opens ? row.timing : undefined;
  const kinds = `row${row.step?.nodes.length > 1 ? " fused" : ""}${row.opens ? " opens" : ""}`;
  return html("div", { class: kinds, style: row.backend ? tint(row.backend) : "", tabindex: 0 },
    html("span", { class: `operator${row.step?.fallback ? " alert" : ""}` }, row.operator),
    html("span", { class: "muted" }, tail(row.name, 36)),
    html("span", {}, typeOf(plan.tensors[row.outputs[0] ?? row.inputs[0]])),
    html("span", {}, timing ? bar(timing.ms / slowest, row.backend) : null),
    html("span", { class: "number" }, timing ? time(timing.ms) : ""));
}

function showGraph(plan, stage) {
  const rows = rowsOf(plan, stage);
  const wires = assignLanes(rows);
  const lanes = 1 + Math.max(most(rows, (row) => row.lane), most([...wires.values()], (wire) => wire.lane));
  const laneWidth = Math.min(14, 200 / lanes);
  const x = (lane) => 16 + lane * laneWidth;
  const y = (index) => (index + 0.5) * rowHeight;
  const copies = new Set(plan.edges.filter((edge) => edge.kind === "copy").map((edge) => `${edge.from} ${edge.to}`));
  const paths = [...wires.values()].flatMap(({ maker, readers, lane }) => readers.map((reader) => {
    const [from, to, bend] = [rows[maker], rows[reader], rowHeight / 2];
    const d = `M${x(from.lane)} ${y(maker)} Q${x(lane)} ${y(maker)} ${x(lane)} ${y(maker) + bend} ` +
      `V${y(reader) - bend} Q${x(lane)} ${y(reader)} ${x(to.lane)} ${y(reader)}`;
    const isCopy = copies.has(`${from.partition ?? null} ${to.partition ?? null}`);
    return { from, to, element: svg("path", { d, class: isCopy ? "copy" : "" }) };
  }));
  const dots = rows.map((row, index) =>
    (row.heading ? null : svg("circle", { cx: x(row.lane), cy: y(index), r: 4, fill: colourOf(row.backend) })));

  const slowest = most(rows, (row) => row.timing?.ms ?? 0) || 1;
  const elements = rows.map((row) => rowElement(row, plan, slowest));
  const choose = (row) => {
    elements.forEach((element, index) => element.classList.toggle("chosen", rows[index] === row));
    for (const { from, to, element } of paths) element.classList.toggle("chosen", from === row || to === row);
    showDetails(row, plan);
  };
  elements.forEach((element, index) => element.addEventListener("focus", () => choose(rows[index])));
  const drawing = svg("svg", { width: x(lanes), height: rows.length * rowHeight }, paths.map((path) => path.element), dots);
  show("graph", elements, drawing).style.setProperty("--indent", `${x(lanes) + 4}px`);
  rows.length ? choose(rows.find((row) => row.opens) ?? rows[0]) : show("details");
}

function showStage(stage) {
  const plan = plans[stage];
  const pools = plan.pools.filter((pool) => pool.arena_bytes > 0);
  showPlacement(plan);
  show("arena", pools.length ? pools.flatMap(arenaChart) : html("h3", {}, "This plan needs no working memory."));
  showGraph(plan, stage);
}

function showStageChoice() {
  if (report.partial && !report.run) show("stages", muted("The model runs in stages, and this is the first alone."));
  if (plans.length < 2) return;
  const choice = html("select", {}, plans.map((plan, stage) =>
    html("option", {}, `stage ${stage}: ${counted(sum(plan.partitions, (part) => part.nodes.length), "node")}`)));
  choice.addEventListener("change", () => showStage(choice.selectedIndex));
  show("stages", html("label", {}, `The model ran in ${plans.length} stages. What follows is of `, choice));
}

document.title = report.file;
show("title", report.file);
showFigures();
showPorts("inputs");
showPorts("outputs");
showTimes("operators", grouped(profile, (step) => `${step.backend} ${operatorsOf(step)}`),
  (steps) => `${steps.length} × ${operatorsOf(steps[0])}`);
showTimes("slowest", profile.map((step) => [step]),
  ([step]) => (step.nodes.length ? `${operatorOf(step.nodes[0])} ${tail(nameOf(step.nodes[0]), 30)}` : step.kernel));
showStageChoice();
showStage(0);
