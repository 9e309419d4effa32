// Talks to the server, and waits for it while it is away.

const PULSE_MS = 1000;

export const limits = {};

// Gives "offline", "warming" or "ready".
const askStatus = () =>
  fetch("api/alive")
    .then((response) => response.json())
    .then(({ isWarm }) => (isWarm ? "ready" : "warming"))
    .catch(() => "offline");

let pulse = Promise.withResolvers();

export async function watchServer(show) {
  for (;;) {
    const status = await askStatus();
    show(status);
    if (status === "ready") {
      pulse.resolve();
      pulse = Promise.withResolvers();
    }
    await new Promise((wake) => setTimeout(wake, PULSE_MS));
  }
}

async function send(path, options) {
  for (;;) {
    const response = await fetch(`api/${path}`, options).catch(() => null);
    if (response) return response;
    if ((await askStatus()) === "ready") throw new Error("The studio dropped that request. Try it again.");
    await pulse.promise;
  }
}

export async function request(path, body) {
  const json = () => ({ headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  const response = await send(path, body && { method: "POST", ...(body instanceof Blob ? { body } : json()) });
  if (!response.ok) {
    const { detail = "The studio failed. Its terminal says why." } = await response.json().catch(() => ({}));
    throw Object.assign(new Error(detail), { status: response.status });
  }
  return response.headers.get("content-type") === "image/png" ? response.blob() : response.json();
}

// Runs one job at a time. Of those that come meanwhile only the last is kept, so a drag ends on its last value.
export class Latest {
  #waiting = null;
  busy = false;

  constructor(run, onBusy) {
    Object.assign(this, { run, onBusy });
  }

  async ask(job) {
    this.#waiting = job;
    if (this.busy) return;
    this.busy = true;
    this.onBusy(true);
    try {
      while (this.#waiting) {
        const next = this.#waiting;
        this.#waiting = null;
        await this.run(next);
      }
    } finally {
      this.busy = false;
      this.onBusy(false);
    }
  }
}
