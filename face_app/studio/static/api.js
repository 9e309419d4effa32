// Talks to the server.

export const limits = {};

export async function request(path, body) {
  const isFile = body instanceof Blob;
  if (isFile && body.size > limits.fileBytes) {
    throw new Error(`${body.name} is past the limit of ${limits.fileBytes >> 20} MB.`);
  }
  const json = { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const options = body && { method: "POST", ...(isFile ? { body } : json) };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The studio does not answer. Start it again, and go on: this page keeps your work.");
  });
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
