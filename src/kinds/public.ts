export { type EffectCall, type EngineEvent, effectActions, type OwnKind } from "./core/own.ts";
export { defineKind } from "./define.ts";
