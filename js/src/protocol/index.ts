export * from "./comparison";
export * from "./meanings";
export * from "./numbers";
export * from "./problems";
export * from "./requests";
export * from "./settings";
export { isMasked } from "./slices";
export * from "./structure";
export * from "./summary";
