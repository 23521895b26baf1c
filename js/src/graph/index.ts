export * from "./items";
export { downstream, neighbourhood, upstream } from "./reach";
export * from "./visibility";
