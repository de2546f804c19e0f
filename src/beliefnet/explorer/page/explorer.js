// The whole state is in the address, so a link keeps a case and Back undoes a step.
import { centreOn, showPicture } from "./canvas.js";
import { barButton, byId, element, fill, parseSvg, percent, remark, table } from "./elements.js";

const SHOWN_QUESTIONS = 5;
const model = await (await fetch("api/model")).json();
const variables = new Map(model.variables.map((one, index) => [one.name, { ...one, index }]));
let state; // given (a Map), selected, target, focus
let lastPossible = new Map();
let pending = new AbortController();

function readAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const known = (key) => (variables.has(fields.get(key)) ? fields.get(key) : null);
  const given = [...fields].filter(([key]) => key.startsWith(".")).map(([key, value]) => [key.slice(1), value]);
  return { given: new Map(given), selected: known("selected"), target: known("target"), focus: known("focus") };
}

function change(changes) {
  const { given, ...choices } = { ...state, ...changes };
  const fields = [...given].map(([name, value]) => [`.${name}`, value]);
  fields.push(...Object.entries(choices).filter(([, value]) => value));
  history.pushState(null, "", `#${new URLSearchParams(fields)}`);
  return refresh();
}

// Setting a finding to the value that it has, or to nothing, takes it back.
function toggle(name, value) {
  const given = new Map(state.given);
  if (value === null || given.get(name) === value) given.delete(name);
  else given.set(name, value);
  change({ given, selected: variables.has(name) ? name : state.selected });
}

async function visit(name) {
  await change({ selected: name, focus: model.drawn_whole ? null : name });
  const node = document.querySelector("#canvas .selected");
  if (node) centreOn(node, 0.9);
}

async function ask(call, fields, signal) {
  const body = JSON.stringify({ given: Object.fromEntries(state.given), ...fields });
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(`api/${call}`, { method: "POST", headers, body, signal });
  const answer = await response.json();
  signal.throwIfAborted();
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

function makeButton(part, id, label, act) {
  Object.assign(part, { id, role: "button", tabIndex: 0, ariaLabel: label, onclick: act });
  part.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    act();
  };
}

function wirePicture(svg) {
  for (const node of svg.querySelectorAll("[data-variable]")) {
    const { name, states } = model.variables[node.dataset.variable];
    const id = `v${node.dataset.variable}`;
    node.classList.toggle("selected", name === state.selected);
    makeButton(states ? node.querySelector(".name") : node, id, name, async () => {
      await change({ selected: name, focus: model.drawn_whole ? null : name });
      if (!states) byId("number").focus();
    });
    for (const row of node.querySelectorAll("[data-state]")) {
      const value = states[row.dataset.state];
      const label = `${name}: ${value}, ${row.lastChild.textContent}`;
      makeButton(row, `${id}s${row.dataset.state}`, label, () => toggle(name, value));
      row.ariaPressed = state.given.get(name) === value;
    }
  }
}

function showFindings(conflict = []) {
  const chips = [...state.given].map(([name, value]) => {
    const className = conflict.includes(name) ? "finding conflict" : "finding";
    const properties = { className, title: "Take this finding back", onclick: () => toggle(name, null) };
    return element("button", properties, `${name} = ${value}  ×`);
  });
  fill(byId("findings"), ...(chips.length ? chips : [remark("Click a state in the picture to enter it.")]));
  byId("clear").hidden = !chips.length;
}

function showProblem(error) {
  const findings = error?.conflict?.map((name) => `${name} = ${state.given.get(name)}`);
  const impossible = findings?.length > 1 ? "These findings cannot hold together" : "This never happens";
  byId("problem").hidden = !error;
  byId("problem-text").textContent = findings ? `${impossible} in this model: ${findings.join(", ")}.` : error?.message;
  byId("canvas").classList.toggle("stale", Boolean(error));
  showFindings(error?.conflict);
}

async function selectedPanel(signal) {
  const name = state.selected;
  if (!name) return [remark(`Click a variable's name to inspect it${model.drawn_whole ? "" : " and see its neighbours"}.`)];
  const { states } = variables.get(name);
  const belief = (await ask("query", { targets: [name] }, signal)).posterior[name];
  if (!states) return [remark(`Mean ${+belief.mean.toPrecision(5)}, sd ${+belief.sd.toPrecision(4)}`)];
  return states.map((value, code) => {
    const properties = { id: `state${code}`, ariaPressed: state.given.get(name) === value, onclick: () => toggle(name, value) };
    return barButton(value, belief[value], percent(belief[value]), properties);
  });
}

async function tablePanel(signal) {
  if (!state.selected || !byId("numbers").open) return [];
  const { header, rows, left_out, weight, svg } = await ask("node", { target: state.selected }, signal);
  const whose = weight < 1 ? [remark(`In the heaviest network, ${percent(weight)} of the mixture:`)] : [];
  const more = left_out ? [remark(`${left_out} more rows.`)] : [];
  return [...whose, ...(svg ? [parseSvg(svg)] : []), table(header, rows), ...more];
}

async function questionsPanel(signal) {
  if (!state.target) return [];
  const ranked = (await ask("information", { target: state.target }, signal)).mutual_information;
  const useful = ranked.filter(([, nats]) => nats > 0).slice(0, SHOWN_QUESTIONS);
  if (!useful.length) return [remark("Nothing else would tell more.")];
  return useful.map(([name, nats]) => {
    const properties = { id: `ask${variables.get(name).index}`, onclick: () => visit(name) };
    return barButton(name, nats / useful[0][1], `${(nats / Math.LN2).toFixed(2)} bit`, properties);
  });
}

// The best one in full, and each other one by where it differs from the best.
async function explanationsPanel(signal) {
  const { explanations } = await ask("explanations", {}, signal);
  const best = explanations[0].values;
  const text = (value) => (typeof value === "number" ? String(+value.toPrecision(5)) : value);
  return explanations.map(({ values, probability }, rank) => {
    const rows = Object.entries(values).filter(([name, value]) => !rank || value !== best[name]);
    const chance = probability < 0.001 ? probability.toExponential(1) : percent(probability);
    const summary = element("summary", {}, `${rank + 1}. Probability ${chance}${rank ? "; it differs in" : ""}`);
    const lines = table([], rows.map(([name, value]) => [name, text(value)]));
    return element("details", { open: rows.length < 13 }, summary, element("div", { className: "scroll" }, lines));
  });
}

const PANELS = { selected: selectedPanel, table: tablePanel, questions: questionsPanel, explanations: explanationsPanel };

async function showPanel(id, signal) {
  const parts = await PANELS[id](signal).catch((error) => [remark(error.message)]);
  if (!signal.aborted) fill(byId(id), ...parts);
}

async function refresh() {
  pending.abort();
  const { signal } = (pending = new AbortController());
  state = readAddress();
  byId("selected-name").textContent = state.selected ?? "Variable";
  byId("number-form").hidden = !state.selected || variables.get(state.selected).kind === "discrete";
  byId("numbers").hidden = !state.selected;
  byId("target").value = state.target ?? "";
  try {
    showPicture((await ask("picture", { focus: state.focus }, signal)).svg, wirePicture);
  } catch (error) {
    if (signal.aborted) return;
    showProblem(error);
    for (const id in PANELS) fill(byId(id));
    return;
  }
  lastPossible = state.given;
  showProblem(null);
  for (const id in PANELS) showPanel(id, signal);
}

document.title = byId("title").textContent = model.title;
byId("target").append(new Option("choose…", ""));
for (const { name, states } of model.variables) {
  byId("names").append(new Option(name, name));
  if (states) byId("target").append(new Option(name, name));
}
byId("target").onchange = ({ target }) => change({ target: target.value });
byId("clear").onclick = () => change({ given: new Map() });
byId("undo").onclick = () => change({ given: lastPossible }).then(() => byId("canvas").focus());
byId("numbers").ontoggle = () => showPanel("table", pending.signal);
byId("number-form").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("number").value.trim();
  if (typed !== state.given.get(state.selected)) toggle(state.selected, typed || null);
  byId("number").value = "";
};
byId("search").oninput = () => byId("search").setCustomValidity("");
byId("search-form").onsubmit = async (event) => {
  event.preventDefault();
  const typed = byId("search").value;
  const near = [...variables.keys()].filter((name) => name.toLowerCase().includes(typed.trim().toLowerCase()));
  const name = variables.has(typed) ? typed : near.sort((a, b) => a.length - b.length)[0];
  byId("search").setCustomValidity(name ? "" : "No variable has that name.");
  if (!byId("search").reportValidity()) return;
  byId("search").value = "";
  await visit(name);
  byId(`v${variables.get(name).index}`)?.focus({ preventScroll: true });
};
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input")) return;
  event.preventDefault();
  byId("search").focus();
});
addEventListener("popstate", refresh);
refresh();
