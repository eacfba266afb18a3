// The token is kept in memory only.
export const session = { token: "" };

// A Fault says why there is no answer. Its status is 0 unless offramp itself gave that.
export class Fault extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export async function get(path, parameters = {}, timeout = 5000) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  // No header can carry any other character.
  if (!/^[!-~]*$/.test(session.token)) throw new Fault("", 401);
  let response;
  try {
    response = await fetch(query.size > 0 ? `${path}?${query}` : path, {
      headers: session.token ? { Authorization: `Bearer ${session.token}` } : {},
      signal: AbortSignal.timeout(timeout),
    });
  } catch (error) {
    throw new Fault(error.name === "TimeoutError" ? `offramp has not answered in ${timeout / 1000} s.` : "offramp cannot be reached.");
  }
  const type = response.headers.get("Content-Type")?.split(";")[0] ?? "no content type";
  const body = await response.json().catch(() => undefined);
  if (body && response.ok) return body;
  if (body?.detail) throw new Fault(body.detail, response.status);
  throw new Fault(`Something in front of offramp, such as a proxy, answered in its place: status ${response.status}, ${type}.`);
}
