import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { button } from "./button.js";
import { reloadSoon } from "./polling.js";
import { emptyState, view } from "./states.js";

/**
 * A column is `{ title, cell(row), kind }`. Its kind may be "number", "wide" (it takes the spare room) or "actions"
 * (only screen readers get its title). `empty` is as for `emptyState`.
 */
export function table({ label, columns, rows, empty }) {
  if (!rows.length && empty) return emptyState(empty);
  const head = ({ title, kind }) =>
    h("th", { scope: "col", class: kind }, kind === "actions" ? h("span.visually-hidden", title) : title);
  const cell = ({ title, kind, cell }, row) => h("td", { class: kind, "data-title": title }, h("div", cell(row)));
  return h(".table", { role: "group", "aria-label": label, tabindex: 0 }, [
    h("table", { "aria-label": label }, [
      h("thead", h("tr", columns.map(head))),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            columns.map((column) => cell(column, row)),
          ),
        ),
      ),
    ]),
  ]);
}

/** For a paged list: `query(${PAGE.variables}) { agents(${PAGE.arguments}) { ${PAGE.info} nodes {…} } }`. */
export const PAGE = {
  variables: "$first: Int, $after: String",
  arguments: "first: $first, after: $after",
  info: "pageInfo { hasNextPage endCursor }",
};

/**
 * A connection, a page at a time, as `draw(nodes)` has it. `variables` may be a function, and `connection` finds a
 * nested one in the root field. It shows `totalCount` if the query asks for it. It keeps reloading while a node
 * `isChanging`. `reload()` stays on the page, and `reset()` goes to the first, as after a change of filter.
 */
export function paged({ query, variables, connection = (root) => root, pageSize = 25, isChanging, draw }) {
  let cursors = [];
  const turn = (to) => {
    cursors = to;
    return element.reload();
  };
  const element = view(async function load(signal) {
    const given = typeof variables === "function" ? variables() : variables;
    const page = connection(await call(query, { ...given, first: pageSize, after: cursors.at(-1) }, { signal }));
    if (!page.nodes.length && cursors.pop()) return load(signal); // its last row has just gone
    if (isChanging && page.nodes.some(isChanging)) reloadSoon(element);
    const { hasNextPage, endCursor } = page.pageInfo;
    const skipped = cursors.length * pageSize;
    const step = (label, disabled, to) => button(label, { kind: "small", disabled, onclick: () => turn(to) });
    return [
      draw(page.nodes),
      (hasNextPage || skipped > 0) &&
        h(".pager", [
          h("span.muted", [
            `${number(skipped + 1)}–${number(skipped + page.nodes.length)}`,
            page.totalCount !== undefined && ` of ${number(page.totalCount)}`,
          ]),
          step("Previous", !skipped, cursors.slice(0, -1)),
          step("Next", !hasNextPage, [...cursors, endCursor]),
        ]),
    ];
  });
  return Object.assign(element, { reset: () => turn([]) });
}

export const pagedTable = ({ label, columns, empty, ...source }) =>
  paged({ ...source, draw: (rows) => table({ label, columns, rows, empty }) });
