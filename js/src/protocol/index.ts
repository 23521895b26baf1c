export * from "./comparison";
export * from "./numbers";
export * from "./requests";
export * from "./settings";
export * from "./structure";
export * from "./summary";
