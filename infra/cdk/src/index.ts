export { Hookwell, type HookwellProps } from "./hookwell.js";
export type { HookwellParameters } from "./parameters.js";
