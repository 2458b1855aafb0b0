// Made by scripts/reference.py from the fields that are marked Implied. Do not edit.

/** @type {Record<string, Record<string, {value: any, like: any, when: {}}[]>>} */
// prettier-ignore
export const IMPLIED = {
  CasterInput: {"maxDie": [{"value": "D6", "like": null, "when": {"maxDie": null, "die": "SPENT"}}, {"value": null, "like": "die", "when": {"maxDie": null}}]},
  HitInput: {"hits": [{"value": 1, "like": null, "when": {"damage": null, "hits": null}}, {"value": null, "like": null, "when": {"hits": 0}}]},
  HealingInput: {"hitDice": [{"value": 1, "like": null, "when": {"method": "FULL", "hitDice": 0}}]},
  CombatantInput: {"level": [{"value": null, "like": null, "when": {"level": 0}}], "maxConPoints": [{"value": null, "like": "conPoints", "when": {"maxConPoints": null}}], "row": [{"value": null, "like": null, "when": {"row": null}}]},
  CombatantChangesInput: {"level": [{"value": null, "like": null, "when": {"level": 0}}], "row": [{"value": null, "like": null, "when": {"row": null}}]},
  AdventurerInput: {"incapacitated": [{"value": true, "like": null, "when": {"energy": 0}}, {"value": true, "like": null, "when": {"mind": 0}}]},
  TurnsInput: {"round": [{"value": 1, "like": null, "when": {"round": 0}}]},
};
