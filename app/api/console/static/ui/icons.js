import { svg } from "../lib/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.4v.1",
  back: "m14 6-6 6 6 6",
  chat: "M4 5h16v11H10l-4 4v-4H4z",
  clock: `${RING}M12 7v5l3 2`,
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  done: `${RING}M8 12.3l2.8 2.7L16 9.5`,
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  file: "M6 3h8l4 4v14H6zM14 3v4h4M9 12h6M9 16h6",
  home: "m4 11 8-7 8 7v9h-5.5v-5h-5v5H4z",
  inbox: "M4 13 6.5 5h11L20 13v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  info: `${RING}M12 11v5.5M12 7.6v.1`,
  layers: "m12 4 9 4.5-9 4.5-9-4.5zM3 12.5l9 4.5 9-4.5M3 16.5l9 4.5 9-4.5",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  people:
    "M9 5a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 9 5zM3 20a6 5.5 0 0 1 12 0M16 5.5a3 3 0 0 1 0 5.5M18 15a5.5 5.5 0 0 1 3 5",
  plus: "M12 5v14M5 12h14",
  print: "M7 9V4h10v5M7 17H4V9h16v8h-3M7 14h10v6H7z",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5 20 20",
  shield: "m12 3 7.5 3v6c0 4.5-3.2 7.5-7.5 9-4.3-1.5-7.5-4.5-7.5-9V6z",
  signOut: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  trash: "M4 7h16M9 7V4h6v3M6.5 7l1 13h9l1-13",
  upload: "M12 16V5M7.5 9 12 4.5 16.5 9M5 20h14",
};

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
