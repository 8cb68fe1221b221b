import { words } from "../lib/format.js";
import { badge } from "./layout.js";

const UNDER_WAY = ["UPLOADING", "QUEUED", "RUNNING", "UNDOING"];
const TONES = {
  good: ["COMPLETED", "SUCCEEDED", "APPROVED", "HEALTHY"],
  info: UNDER_WAY,
  warn: ["AWAITING_APPROVAL", "PENDING", "UNAUTHORIZED"],
  bad: ["FAILED", "FAILING"],
};

export const isUnderWay = (work) => UNDER_WAY.includes(work?.status);
export const isUnfinished = (run) => isUnderWay(run) || run?.status === "AWAITING_APPROVAL";

/** For the status of a run, an import, a sync or an approval, and for a connection's health. */
export const statusBadge = (status) =>
  badge(
    words(status),
    Object.keys(TONES).find((tone) => TONES[tone].includes(status)),
  );
