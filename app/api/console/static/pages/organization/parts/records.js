import { ApiError, call } from "../../../lib/api.js";

/** The record that an address names. */
export async function getRecord(type, id, selection, signal) {
  const record = await call(
    `query($id: ID!) { node(id: $id) { ... on ${type} { id ${selection} } } }`,
    { id },
    { signal },
  );
  if (!record?.id) throw new ApiError({ message: "There is no such record.", extensions: { code: "NOT_FOUND" } });
  return record;
}
