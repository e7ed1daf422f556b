// Sends the page's form to /predict, and shows the answer. Whatever the server returns is set as text.
"use strict";

const MOST_ROWS_SHOWN = 500;
const PNG_IN_BASE64 = "iVBORw0KGgo"; // how a mask starts
const authorization = {}; // kept only while the page is open

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function show(...elements) {
  document.getElementById("result").replaceChildren(...elements);
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.slice(reader.result.indexOf(",") + 1));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function valueOf(field) {
  if (field.type === "file") {
    const files = [...field.files].sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
    const contents = await Promise.all(files.map(base64Of));
    return field.multiple && files[0].type.startsWith("image/") ? contents : contents[0];
  }
  if (field.value === "") return null;
  if (field.type === "number") return Number(field.value);
  return "array" in field.dataset && field.value.trim().startsWith("[") ? JSON.parse(field.value) : field.value;
}

async function requestOf(form) {
  const csv = form.querySelector("#csv");
  if (csv) return ["text/csv", form.querySelector("#csv-file").files[0] ?? csv.value];
  const row = Object.create(null);
  for (const field of form.querySelectorAll("[data-column]")) row[JSON.parse(field.dataset.column)] = await valueOf(field);
  return ["application/json", JSON.stringify({ rows: [row] })];
}

function cellOf(name, value) {
  const cell = element("td", value ?? "", name === "error" ? "bad" : "");
  if (typeof value === "string" && value.startsWith(PNG_IN_BASE64))
    cell.replaceChildren(Object.assign(new Image(), { src: `data:image/png;base64,${value}`, alt: name }));
  return cell;
}

// One answer reads best downwards, and many across.
function tableOf(predictions) {
  const names = [...new Set(predictions.flatMap(Object.keys))];
  const table = document.createElement("table");
  if (predictions.length === 1) {
    for (const name of names) table.insertRow().append(element("th", name), cellOf(name, predictions[0][name]));
  } else {
    table.insertRow().append(...names.map((name) => element("th", name)));
    for (const row of predictions) table.insertRow().append(...names.map((name) => cellOf(name, row[name])));
  }
  const card = element("div", "", "card scroll");
  card.append(table);
  return card;
}

async function predict(form) {
  const [type, body] = await requestOf(form);
  const reply = await fetch("predict?format=json", { method: "POST", headers: { ...authorization, "Content-Type": type }, body });
  const { error, predictions, warnings = [] } = await reply.json();
  if (!reply.ok) throw new Error(error);
  if (predictions.length === 0) throw new Error("There are no rows to answer.");
  if (predictions.length > MOST_ROWS_SHOWN) warnings.push(`Only the first ${MOST_ROWS_SHOWN} rows are shown.`);
  show(...warnings.map((warning) => element("p", warning, "warn")), tableOf(predictions.slice(0, MOST_ROWS_SHOWN)));
}

async function unlock(form) {
  authorization.Authorization = `Bearer ${form.querySelector("input").value.trim()}`;
  const reply = await fetch("./", { headers: authorization });
  if (!reply.ok) throw new Error("That is not the token.");
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  document.querySelector("main").replaceWith(page.querySelector("main"));
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  show();
  const act = event.target.id === "unlock" ? unlock : predict;
  act(event.target).catch((failure) => show(element("p", failure.message, "bad")));
});
