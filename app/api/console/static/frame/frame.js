// What surrounds every page, and the drawing of the page that the address names.

import { unreachable } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { currentRoute, href, onNavigate, refresh, takeState } from "../lib/router.js";
import { mayOpen } from "../lib/viewer.js";
import { HOME, PAGES } from "../pages.js";
import { button } from "../ui/button.js";
import { pageHeader } from "../ui/layout.js";
import { errorState, loadingState } from "../ui/states.js";
import { toasts } from "../ui/toast.js";
import { brand } from "./brand.js";
import { markCurrent, navigation } from "./navigation.js";

export function showFrame() {
  const main = h("main", { tabindex: -1 });
  const nav = navigation();
  const menu = h("button.button.quiet.menu", { "aria-controls": nav.id, onclick: toggleMenu }, "Menu");
  const skip = button("Skip to the page", { kind: "skip", onclick: () => main.focus() });
  let leaving;

  function toggleMenu() {
    menu.ariaExpanded = menu.ariaExpanded !== "true";
  }

  async function show(event) {
    leaving?.abort();
    const { signal } = (leaving = new AbortController());
    const { parts, query } = currentRoute();
    const page = parts.length ? PAGES.find(({ path }) => `${parts.join("/")}/`.startsWith(`${path}/`)) : HOME;
    const [id, ...rest] = parts.slice(page?.path.split("/").length);
    // A page's own heading may be a name, which must not reach the browser's history.
    document.title = `${page?.title ?? "Not found"} · Forgetwell`;
    menu.ariaExpanded = false;
    markCurrent(nav, page);
    fill(main, loadingState());
    const content = await draw(page, { id, rest, query, state: takeState(), signal });
    if (signal.aborted) return;
    fill(main, content);
    scrollTo(0, 0);
    if (event) main.querySelector("h1")?.focus({ preventScroll: true });
  }

  fill(document.body, h(".frame", h("header.sidebar", skip, h(".masthead", brand(), menu), nav), main), toasts);
  onNavigate(show);
  show();
}

async function draw(page, route) {
  if (!page) return deadEnd("There is no such page", "Check the address.");
  if (!mayOpen(page)) return deadEnd(page.title, "You do not have the permission that this page needs. Ask an admin.");
  const failed = (error, retry) => [pageHeader({ title: page.title }), errorState(error, retry)];
  let module;
  try {
    module = await import(`../pages/${page.path}.js`);
  } catch (error) {
    // A browser remembers that a module could not be fetched, until the page is reloaded.
    return failed(error instanceof TypeError ? unreachable() : error, () => location.reload());
  }
  try {
    return await module.default(route);
  } catch (error) {
    return failed(error, refresh);
  }
}

const deadEnd = (title, description) => [
  pageHeader({ title, description }),
  h("p", button("Go to the overview", { href: href(HOME.path) })),
];
