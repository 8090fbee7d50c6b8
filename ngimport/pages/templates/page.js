"use strict";

const FIRST_ROWS = 600;
const collator = new Intl.Collator("en", { numeric: true });

/** Numbers sort largest first, since the largest error is what one looks for. Cells without one always go last. */
function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const isNumeric = heading.classList.contains("number");
  const previous = heading.getAttribute("aria-sort");
  const descending = previous ? previous === "ascending" : isNumeric && heading.cellIndex > 0;
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");

  const sign = descending ? -1 : 1;
  const key = (cell) => (isNumeric ? Number(cell.dataset.value) : cell.textContent);
  const order = isNumeric
    ? (a, b) => Number.isNaN(a) - Number.isNaN(b) || sign * ((a > b) - (a < b))
    : (a, b) => sign * collator.compare(a, b);
  const keyed = Array.from(body.rows, (row) => ({ row, key: key(row.cells[heading.cellIndex]) }));
  keyed.sort((a, b) => order(a.key, b.key));
  // Emptied at once, since taking thousands of rows out one by one is slow.
  body.replaceChildren();
  for (const { row } of keyed) body.append(row);
  body.dispatchEvent(new Event("sorted"));
}

function enableSorting() {
  for (const heading of document.querySelectorAll(".sortable th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => sortBy(heading));
  }
}

/** Shows the layers that pass the filter. Laying out thousands takes seconds, so the rest wait to be asked for. */
function enableFilter(body) {
  const [input, count, more] = ["filter", "shown", "more"].map((id) => document.getElementById(id));
  const text = (row) => Array.from(row.cells, (cell) => cell.textContent.toLowerCase()).join("\n");
  let limit = FIRST_ROWS;

  function refresh() {
    const wanted = input.value.toLowerCase();
    const rows = Array.from(body.rows);
    const matching = rows.filter((row) => text(row).includes(wanted));
    const shown = new Set(matching.slice(0, limit));
    for (const row of rows) row.hidden = !shown.has(row);
    count.textContent = shown.size < rows.length ? `${shown.size} of ${rows.length} layers` : "";
    more.hidden = shown.size === matching.length;
  }

  input.addEventListener("input", refresh);
  body.addEventListener("sorted", refresh);
  more.addEventListener("click", () => {
    limit = Infinity;
    refresh();
  });
  input.parentElement.hidden = false;
  refresh();
}

/** Names the layer under the pointer, in a plot of all layers. A click opens that layer. */
function enableReadout(area, rows) {
  function indexAt(event) {
    const box = area.getBoundingClientRect();
    return Math.floor(((event.clientX - box.left) / box.width) * rows.length);
  }

  area.addEventListener("click", (event) => rows[indexAt(event)]?.querySelector(".name a")?.click());
  area.ownerSVGElement.addEventListener("pointermove", (event) => {
    const index = indexAt(event);
    if (!rows[index]) return;
    const [number, name, operator, , accumulated, , own] = Array.from(rows[index].cells, (cell) => cell.textContent);
    const { width, height } = area.getBBox();
    document.querySelector(".cursor").setAttribute("d", `M${((index + 0.5) / rows.length) * width} 0v${height}`);
    document.querySelector(".readout").textContent =
      `${number}. ${name} (${operator}): accumulated error ${accumulated}, own error ${own}`;
  });
}

function openLinkedCard() {
  document.querySelector("details:target")?.setAttribute("open", "");
}

const layers = Array.from(document.querySelectorAll(".layers tbody tr"));
enableSorting();
if (layers.length) enableFilter(layers[0].parentElement);
for (const area of document.querySelectorAll(".profile .area")) enableReadout(area, layers);
addEventListener("hashchange", openLinkedCard);
openLinkedCard();
