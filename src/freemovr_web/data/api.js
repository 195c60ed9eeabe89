// Talks to the server that sent the page.

/** The server's own sentence. */
export class Refusal extends Error {}

/** Posts JSON and gives the answer. Any error but a Refusal means that none came. */
export async function post(path, body = {}, signal = undefined) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal,
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw new Refusal(error ?? `The server answered ${response.status}.`);
}
