// Pages work without this script. It adds the theme switch, hover values, live search and completion.
// Text from the store only ever goes into the page through textContent, or as markup that the server has escaped.
"use strict";

const RETRY_MILLIS = 5000;
const root = document.documentElement;
const element = (tag, text = "", className = "") => Object.assign(document.createElement(tag), { textContent: text, className });
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

function theme() {
  // A browser that blocks storage throws, and then simply does not remember.
  const stored = (action) => { try { return action(localStorage); } catch { return null; } };
  root.dataset.theme = stored((storage) => storage.getItem("theme")) ?? "";
  addEventListener("click", (event) => {
    if (!event.target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    stored((storage) => storage.setItem("theme", root.dataset.theme));
  });
}

function hoverValues() {
  const tip = element("div", "", "tip");
  const cursor = element("div", "", "cursor");
  const tipsOf = (plot) => (plot.tips ??= JSON.parse(plot.dataset.tips));
  let at = null;
  tip.role = "status";
  tip.hidden = true;
  document.body.append(tip);

  function hide() {
    at = null;
    tip.hidden = true;
    cursor.remove();
  }

  // A line chart shows all its series at one time; a heat map shows one row.
  function show(plot, index, row) {
    const { x, labels, series, remarks } = tipsOf(plot);
    const hasRows = plot.classList.contains("rows");
    at = { plot, index: clamp(index, 0, x.length - 1), row: hasRows ? clamp(row, 0, series.length - 1) : 0 };
    const lines = (hasRows ? [series[at.row]] : series).map(([name, values], position) => {
      const line = element("div", "", hasRows ? "" : `s${position}`);
      line.append(element("span", name), element("b", values[at.index]));
      return line;
    });
    tip.replaceChildren(element("strong", labels[at.index]), ...lines, element("small", remarks[at.index]));
    tip.hidden = false;
    Object.assign(cursor.style, { left: `${x[at.index]}%`, top: `${(100 * at.row) / series.length}%` });
    plot.append(cursor);
    const { left, top } = cursor.getBoundingClientRect();
    const fitsRight = left + tip.offsetWidth + 24 < root.clientWidth;
    tip.style.left = `${Math.max(8, fitsRight ? left + 12 : left - tip.offsetWidth - 12)}px`;
    tip.style.top = `${clamp(top + (hasRows ? 24 : 0), 8, innerHeight - tip.offsetHeight - 8)}px`;
  }

  function point(event) {
    const plot = event.target.closest?.(".plot");
    if (!plot) return at?.plot.matches(":focus-visible") || hide();
    const { x, series } = tipsOf(plot);
    const box = plot.getBoundingClientRect();
    const distances = x.map((position) => Math.abs(position - (100 * (event.clientX - box.left)) / box.width));
    const nearest = distances.reduce((best, distance, index) => (distance < distances[best] ? index : best), 0);
    show(plot, nearest, Math.floor((series.length * (event.clientY - box.top)) / box.height));
  }

  addEventListener("pointermove", point);
  addEventListener("pointerdown", point);
  addEventListener("scroll", () => (at?.plot.matches(":focus-visible") ? show(at.plot, at.index, at.row) : hide()));
  addEventListener("focusout", hide);
  addEventListener("focusin", ({ target }) => target.matches(".plot:focus-visible") && show(target, Infinity, 0));
  addEventListener("keydown", (event) => {
    if (!event.target.matches(".plot") || event.altKey || event.metaKey) return;
    if (event.key === "Escape") return hide();
    const moves = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], PageUp: [-24, 0], PageDown: [24, 0], Home: [-Infinity, 0], End: [Infinity, 0] };
    const move = { ...moves, ...(event.target.matches(".rows") && { ArrowUp: [0, -1], ArrowDown: [0, 1] }) }[event.key];
    if (!move) return;
    event.preventDefault();
    if (at?.plot === event.target) show(at.plot, at.index + move[0], at.row + move[1]);
    else show(event.target, Infinity, 0);
    cursor.scrollIntoView({ block: "nearest" });
  });
}

function liveUpdates() {
  let latest = 0;
  let timer = 0;

  // Replaces the parts of the page that depend on the URL, and leaves the field that is being typed in alone.
  async function load(url) {
    const turn = ++latest;
    const response = await fetch(url).catch(() => null);
    const text = await response?.text().catch(() => null);
    if (turn !== latest) return;
    if (!text) {
      // A dashboard that is left open must survive a restart of the server. Meanwhile it must not show old results as current.
      const notice = Object.assign(element("p", "The server cannot be reached. Trying again…", "notice"), { role: "alert" });
      document.getElementById("results").replaceChildren(notice);
      timer = setTimeout(() => load(url), RETRY_MILLIS);
      return;
    }
    if (!response.ok) return location.assign(url);
    const fresh = new DOMParser().parseFromString(text, "text/html");
    for (const part of document.querySelectorAll("[data-swap], #csv")) part.replaceWith(fresh.getElementById(part.id) ?? part);
    history.replaceState(null, "", url);
    refreshLater();
  }

  function refreshLater() {
    const seconds = document.querySelector("[data-refresh]")?.dataset.refresh;
    const isInUse = () => document.activeElement.closest("[data-swap], #csv") || !getSelection().isCollapsed;
    clearTimeout(timer);
    if (seconds) timer = setTimeout(() => (document.hidden || isInUse() ? refreshLater() : load(here())), seconds * 1000);
  }

  // The origin never holds a user name or password, which fetch would refuse.
  const here = (search = location.search) => location.origin + location.pathname + search;
  addEventListener("input", ({ target: { form } }) => {
    if (!form?.matches("[data-live]")) return;
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value)).toString();
    clearTimeout(timer);
    timer = setTimeout(() => load(here(query && `?${query}`)), 150);
  });
  refreshLater();
  if (document.querySelector("[data-retry]")) setTimeout(() => location.reload(), RETRY_MILLIS);
}

function completion(input, list) {
  const features = JSON.parse(input.dataset.features);
  let matches = [];
  let chosen = -1;
  let start = 0;
  let end = 0;

  function draw() {
    list.replaceChildren(...matches.map((name, index) =>
      Object.assign(element("li", name), { id: `completion-${index}`, role: "option", ariaSelected: index === chosen })));
    list.hidden = matches.length === 0;
    input.ariaExpanded = !list.hidden;
    input.setAttribute("aria-activedescendant", list.children[chosen]?.id ?? "");
  }

  function close() {
    matches = [];
    chosen = -1;
    draw();
  }

  // Offers the features that resemble the name at the caret, which may be in unclosed quotes.
  function suggest() {
    const names = input.value.matchAll(/"(?:[^"]|"")*"?|'(?:[^']|'')*'?|[^\s&|!()]+/g);
    const caret = input.selectionStart;
    const name = [...names].find(({ index, 0: text }) => index < caret && caret <= index + text.length);
    start = name ? name.index : caret;
    end = name ? name.index + name[0].length : caret;
    const bare = (text) => text.replace(/^["']|["']$/g, "").toLowerCase();
    const typed = bare(input.value.slice(start, caret));
    const wantsName = name || /(^|[&|!(])\s*$/.test(input.value.slice(0, caret));
    const found = wantsName ? features.filter((feature) => bare(feature).includes(typed)) : [];
    found.sort((a, b) => bare(b).startsWith(typed) - bare(a).startsWith(typed));
    matches = found.length === 1 && found[0] === name?.[0] ? [] : found.slice(0, 10);
    chosen = -1;
    draw();
  }

  function accept(name) {
    input.setRangeText(name, start, end, "end");
    close();
  }

  input.addEventListener("input", suggest);
  input.addEventListener("click", suggest);
  input.addEventListener("blur", close);
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      event.preventDefault();
      if (list.hidden) suggest();
      chosen = matches.length ? (Math.max(chosen, step < 0 ? 0 : -1) + step + matches.length) % matches.length : -1;
      draw();
    } else if (["Enter", "Tab"].includes(event.key) && chosen >= 0) {
      event.preventDefault();
      accept(matches[chosen]);
    } else if (["Escape", "ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) {
      close();
    }
  });
  list.addEventListener("mousedown", (event) => {
    event.preventDefault();
    if (event.target !== list) accept(event.target.textContent);
  });
}

theme();
addEventListener("DOMContentLoaded", () => {
  hoverValues();
  liveUpdates();
  const [feature, stream] = ["feature", "stream"].map((id) => document.getElementById(id));
  if (!feature) return;
  completion(feature, document.getElementById("completions"));
  // Another stream has other features and experiments.
  stream.addEventListener("change", () => location.assign(`?${new URLSearchParams({ stream: stream.value })}`));
});
