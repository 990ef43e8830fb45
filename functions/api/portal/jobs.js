// Following the server's work in the background.

/** @import { Job } from "./types.js" */
import { get, own } from "./api.js";

/** @param {number} ms */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Resolves to how much the job has found once it is done. `onProgress` gets that number as it rises.
 * @param {Job} job
 * @param {(found: number) => void} onProgress
 * @param {AbortSignal} signal Stops the asking, and not the job.
 */
export async function followJob(job, onProgress, signal) {
  for (let waitMs = 100; job.status === "running"; waitMs = Math.min(waitMs * 1.5, 1000)) {
    onProgress(job.found);
    await sleep(waitMs);
    signal.throwIfAborted();
    job = await get(own(`jobs/${job.id}`));
  }
  signal.throwIfAborted();
  if (job.status === "failed") throw new Error("A fault on our side stopped this. Try again later.");
  return job.found;
}
