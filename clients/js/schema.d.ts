// Made from schema.graphql by `npm run generate`. Do not edit.

import type {
  ActionOptions,
  Called,
  CallingOptions,
  CallOptions,
  EntryOptions,
  Result,
  Sealable,
  SecretOptions,
  SessionActionOptions,
} from "./results.js";

/** Damage, healing, stress, a clock's tick, or any other change to a number. */
export interface AdjustmentInput {
  /** The sheet to change. Required without a session, and invalid in one. */
  sheet?: SheetInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Which of its values, such as "hp". (1 to 100 characters) */
  name: string;
  /** What to add, such as "2d4+2", "-(1d8+@str)" or "-3". (1 to 256 characters) */
  notation: string;
  /** The character who acts, whom the summary names. In a session it is a stored character's id, and a player must pass it when a target is not their own. (1 to 100 characters) */
  by?: string | null;
  /** The acting character's values for the @names. A session uses by's stored sheet. */
  bySheet?: SheetInput | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The dice engine whose interpretation to use. */
  dialect?: Dialect | null;
}

/** The odds of a change to a sheet. */
export interface AdjustmentOdds {
  /** The chance of each value afterwards, lowest first. */
  values: Array<TotalChance>;
  /** The chance that it is then 0 or less. */
  zeroOrLess: Exact;
  /** Its mean. */
  expectedValue: Exact;
}

/** A sheet with one value changed. */
export interface AdjustmentOutcome {
  /** The sheet afterwards. */
  sheet: Sheet;
  /** The value afterwards, clamped to the range from -1,000,000 to 1,000,000. */
  value: number;
  /** What was added. */
  roll: RollOutcome;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface AdjustmentPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A sheet with one value changed. */
  outcome: AdjustmentOutcome | null;
}

/** A character's state in Play, Energy and Mind. Each pool starts the day at 100. */
export interface Adventurer {
  /** The day's budget for actions, from 0 to 100. */
  play: number;
  /** Physical stamina, from 0 to 100. */
  energy: number;
  /** Mental stamina, from 0 to 100. */
  mind: number;
  /** Whether the adventurer is unable to act. Always true if `energy` or `mind` is 0. */
  incapacitated: boolean;
  /** The number of failed attempts to wake. */
  wakeAttempts: number;
  /** The points rolled for a rest in progress, or 0 if not resting. */
  restPoints: number;
}

/** The fields of a stored Adventurer to change. Others are kept. */
export interface AdventurerChangesInput {
  /** The new `play`. */
  play?: number | null;
  /** The new `energy`. */
  energy?: number | null;
  /** The new `mind`. */
  mind?: number | null;
  /** The new `incapacitated`. */
  incapacitated?: boolean | null;
  /** The new `wakeAttempts`. (0 to 3) */
  wakeAttempts?: number | null;
  /** The new `restPoints`. (0 to 20) */
  restPoints?: number | null;
}

/** A character's state in Play, Energy and Mind. Each pool starts the day at 100. */
export interface AdventurerInput {
  /** The day's budget for actions, from 0 to 100. */
  play?: number | null;
  /** Physical stamina, from 0 to 100. */
  energy?: number | null;
  /** Mental stamina, from 0 to 100. */
  mind?: number | null;
  /** Whether the adventurer is unable to act. Always true if `energy` or `mind` is 0. */
  incapacitated?: boolean | null;
  /** The number of failed attempts to wake. (0 to 3) */
  wakeAttempts?: number | null;
  /** The points rolled for a rest in progress, or 0 if not resting. (0 to 20) */
  restPoints?: number | null;
}

/** WIZARD takes 1 off the cost for each raise, CHANNELING 1 for any number of raises. */
export type ArcaneEdge = "WIZARD" | "CHANNELING";

/** One attack on several combatants, such as a fireball. */
export interface AreaHitInput {
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The hit on each target. A target that is already out makes no saves. (1 to 50 items) */
  targets: Array<HitInput>;
  /** The character who acts, whom the summary names. In a session it is a stored character's id, and a player must pass it when a target is not their own. (1 to 100 characters) */
  by?: string | null;
}

/** The odds of an area attack. */
export interface AreaHitOdds {
  /** The odds for each target, in input order. A target that is already out takes no wounds. */
  targets: Array<HitOdds>;
}

/** The result of an area attack. */
export interface AreaHitOutcome {
  /** The outcome for each target, in input order. */
  targets: Array<HitOutcome>;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface AreaHitPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of an area attack. */
  outcome: AreaHitOutcome | null;
}

/** A teammate who adds factors and pays for them, but pays no Play. */
export interface AssistantInput {
  /** The adventurer who assists. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** The assistant's factors. (1 to 20 items) */
  factors: Array<FactorInput>;
}

/** What a scenario cost an assistant. */
export interface AssistantOutcome {
  /** The assistant afterwards. */
  adventurer: Adventurer;
  /** The Energy cost as rolled. The pool stops at 0. */
  energyCost: number;
  /** The Mind cost as rolled. The pool stops at 0. */
  mindCost: number;
  /** The name of each factor, or of the skill that replaced it. */
  factorsUsed: Array<string>;
}

/** One attack of a stat block. */
export interface Attack {
  /** The attack's description, such as "bite + poison". It is valid as a hit's `label`. */
  label: string | null;
  /** The attack's dice, for `resolveHit`. Null if it has none. */
  damage: string | null;
  /** The number of saves for one hit, or 0 if the attack has no dice. */
  saves: number;
  /** Attacks with the same number are made together. The first routine is 1. */
  routine: number;
  /** Whether this attack's routine is an alternative to the previous routine. */
  alternative: boolean;
  /** Whether this is delayed damage that follows a hit, such as 1d4 per round. */
  later: boolean;
}

/** One attack of a stat block. */
export interface AttackInput {
  /** The attack's description, such as "bite + poison". It is valid as a hit's `label`. (1 to 100 characters) */
  label?: string | null;
  /** The attack's dice, for `resolveHit`. Null if it has none. (1 to 512 characters) */
  damage?: string | null;
  /** The number of saves for one hit, or 0 if the attack has no dice. (0 to 1000) */
  saves: number;
  /** Attacks with the same number are made together. The first routine is 1. (1 to 100) */
  routine?: number | null;
  /** Whether this attack's routine is an alternative to the previous routine. */
  alternative?: boolean | null;
  /** Whether this is delayed damage that follows a hit, such as 1d4 per round. */
  later?: boolean | null;
}

/** A monster's attacks, stored for the game master's reference. No rule reads them. */
export interface Attacks {
  /** The attacks from `newMonster`. REST and the clients also accept the bare list. */
  items: Array<Attack>;
}

/** The fields of a stored Attacks to change. Others are kept. */
export interface AttacksChangesInput {
  /** The new `items`. (0 to 100 items) */
  items?: Array<AttackInput> | null;
}

/** A monster's attacks, stored for the game master's reference. No rule reads them. */
export interface AttacksInput {
  /** The attacks from `newMonster`. REST and the clients also accept the bare list. (0 to 100 items) */
  items?: Array<AttackInput> | null;
}

/** What a botched megaspell costs: the highest d10 of its completed casts, or their sum. */
export type BotchCost = "HIGHEST_COMPLETED" | "ALL_COMPLETED";

/** The player who must throw an action that the owner requests. */
export interface CallInput {
  /** A player's name. (1 to 100 characters) */
  thrower: string;
  /** Wait for the player to confirm. Otherwise their client throws automatically. */
  ask?: boolean | null;
  /** Which of their keys. If omitted, one that is connected, or else the last that they used. */
  key?: string | null;
}

/** An action that is logged, and waits for its throw. */
export interface CallOutcome {
  /** The action's name. */
  operation: string;
}

/** A call to end without its roll. */
export interface CancellationInput {
  /** The call's sequence. */
  call: number;
  /** Why, for the log. (1 to 256 characters) */
  reason: string;
}

/** A call that was ended without its roll. */
export interface CancellationOutcome {
  /** The call's sequence. */
  cancelled: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface CancellationPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A call that was ended without its roll. */
  outcome: CancellationOutcome | null;
}

/** A power to cast or maintain, or an Edge with a cost. */
export interface CastInput {
  /** The caster who pays. Required without a session, and invalid in one. */
  caster?: CasterInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The Power Points to pay. (0 to 100) */
  cost: number;
  /** What the Power Points are for. It affects only the wording of summaries and errors. */
  purpose?: CastPurpose | null;
  /** Allow a cost above the die's worth, which spends the die. */
  lastGasp?: boolean | null;
  /** An arcane skill roll to make first. */
  skill?: SkillRollInput | null;
}

/** The odds of a cast. */
export interface CastOdds {
  /** The chance of each die afterwards, smallest first. */
  dieAfter: Array<PowerDieChance>;
  /** The chance that the skill roll succeeds. Null without one. */
  success: Exact | null;
  /** The mean number of such casts, including this one, until one is rejected. Null if unlimited.  */
  expectedCasts: Exact | null;
  /** The mean number of Bennies spent on this cast. Null if `bennies` is 0. */
  expectedBenniesSpent: Exact | null;
}

/** The result of paying for a power. */
export interface CastOutcome {
  /** The caster afterwards. */
  caster: Caster;
  /** The cost after the skill roll, minus `unpaid`. */
  costPaid: number;
  /** The Power Points that a last gasp could not cover. */
  unpaid: number;
  /** Steps lost without a roll, because the cost exceeded the die's sides. */
  overflowSteps: number;
  /** Steps lost to overflow and to the roll. */
  stepsLost: number;
  /** The arcane skill roll, if there was one. */
  skill: SkillRoll | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface CastPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of paying for a power. */
  outcome: CastOutcome | null;
}

/** What the Power Points are for. The payment is the same for all three. */
export type CastPurpose = "POWER" | "MAINTAIN" | "EDGE";

/** A character who pays for powers with a Power Die. */
export interface Caster {
  /** The current Power Die. */
  die: PowerDie;
  /** The die when fully rested. If omitted it is `die`, or D6 if that is SPENT. */
  maxDie: PowerDie;
  /** How often the caster rolls to recover. */
  recharge: Recharge;
  /** Minutes of rest carried over to the next recovery roll. */
  minutesBanked: number;
}

/** The fields of a stored Caster to change. Others are kept. */
export interface CasterChangesInput {
  /** The new `die`. */
  die?: PowerDie | null;
  /** The new `maxDie`. */
  maxDie?: PowerDie | null;
  /** The new `recharge`. */
  recharge?: Recharge | null;
  /** The new `minutesBanked`. (0 to 59) */
  minutesBanked?: number | null;
}

/** A character who pays for powers with a Power Die. */
export interface CasterInput {
  /** The current Power Die. */
  die: PowerDie;
  /** The die when fully rested. If omitted it is `die`, or D6 if that is SPENT. */
  maxDie?: PowerDie | null;
  /** How often the caster rolls to recover. */
  recharge?: Recharge | null;
  /** Minutes of rest carried over to the next recovery roll. (0 to 59) */
  minutesBanked?: number | null;
}

/** Why a check failed, where that is no sign of cheating. Later releases may add values. */
export type Cause =
  "UNKNOWN_KEY" | "UNKNOWN_VERSION" | "NO_SESSION" | "UNRELATED" | "NO_SUCH_KEY" | (string & {});

/** A full character, and the fields to change. With none, the character is only validated. */
export interface CharacterChangesInput {
  /** The character before the changes. */
  character: SessionCharacterInput;
  /** A new name. (1 to 100 characters) */
  name?: string | null;
  /** Changes to the caster, which is added if the character has none. */
  caster?: CasterChangesInput | null;
  /** Changes to the combatant, which is added if the character has none. */
  combatant?: CombatantChangesInput | null;
  /** Changes to the attacks, which is added if the character has none. */
  attacks?: AttacksChangesInput | null;
  /** Changes to the adventurer, which is added if the character has none. */
  adventurer?: AdventurerChangesInput | null;
  /** Changes to the pack, which is added if the character has none. */
  pack?: PackChangesInput | null;
  /** Changes to the sheet, which is added if the character has none. */
  sheet?: SheetChangesInput | null;
}

/** A class of the built-in table. MONSTER uses the fighter's rows, with Hit Dice as level. */
export type CharacterClass = "FIGHTER" | "CLERIC" | "THIEF" | "MAGIC_USER" | "MONSTER";

/** The display name of a session's character. */
export interface CharacterNameInput {
  /** The character's id, as the receipt has it. (1 to 100 characters) */
  id: string;
  /** Their name, if they have one. (1 to 100 characters) */
  name?: string | null;
}

/** A character that was set or corrected. */
export interface CharacterOutcome {
  /** The character afterwards. */
  character: SessionCharacter;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface CharacterPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A character that was set or corrected. */
  outcome: CharacterOutcome | null;
}

/** A check that a receipt or a log can fail. Later releases may add values. */
export type Check =
  | "FORMAT"
  | "SIGNATURE"
  | "VERSION"
  | "DICE"
  | "REPLAY"
  | "COMMITMENT"
  | "REQUEST_ID"
  | "SESSION"
  | "SEQUENCE"
  | "CHAIN"
  | "STATE"
  | "SOURCE"
  | "HELD"
  | "DISCLOSURE"
  | "ANSWER"
  | "THROW"
  | (string & {});

/** How success is decided. */
export interface CheckInput {
  /** A chance in percent, to which every factor's rating is added. (-1000 to 1000) */
  chance?: number | null;
  /** The result, if the players have already decided it. */
  passed?: boolean | null;
}

/** How many hits one class and level survives, with Usage Dice and with hit points. */
export interface ClassRow {
  /** The class whose hit points are compared. FIGHTER for a custom class. */
  characterClass: CharacterClass;
  /** The name of a custom class. */
  className: string | null;
  /** The level. */
  level: number;
  /** The steps, first step first. */
  track: Array<Step>;
  /** True for a row fitted to hit points; false for the designer's rows and custom rows. */
  fitted: boolean;
  /** The mean number of hits until a character with this track is out, without options. */
  expectedHitsToFall: Exact;
  /** The mean number of 1d6 hits until a character with rolled hit points is out. */
  expectedHitsWithHitPoints: Exact;
  /** The ratio of the two means, minus 1. At 0.05 the track lasts 5% longer. */
  error: Exact;
}

/** The end of a session. */
export interface ClosingInput {
  /** Why, for the log. (1 to 256 characters) */
  reason?: string | null;
  /** Disclose every sealed entry to all readers. Once closed, nothing more can be revealed. */
  reveal?: boolean | null;
}

/** A session that accepts no more entries. */
export interface ClosingOutcome {
  /** How many entries its log holds, this one included. */
  entries: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface ClosingPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A session that accepts no more entries. */
  outcome: ClosingOutcome | null;
}

/** A character or monster with a track of Usage Dice instead of hit points. */
export interface Combatant {
  /** With `level`, selects the track from the class table. */
  characterClass: CharacterClass | null;
  /** The class level, or a monster's Hit Dice. With `customTrack`, omit it or send 0. */
  level: number | null;
  /** Use the row this many levels higher, up to row 20. */
  levelBump: number;
  /** A custom track, instead of a class and level. */
  customTrack: Array<Step> | null;
  /** Add a last step of a d2 on 2, unless the track already ends in a d2. */
  fortitudeDie: boolean;
  /** The number of steps lost. The combatant is out when all are lost. */
  wounds: number;
  /** Added to the current step's target. Wear raises it, and consolation lowers it. */
  targetShift: number;
  /** The CON points left. Each averts a hit whose save missed by 1. */
  conPoints: number;
  /** The CON points after full healing. By default, `conPoints`. */
  maxConPoints: number;
  /** A class from a custom class table, instead of `characterClass`. */
  className: string | null;
  /** Filled in from the custom class table, if one is loaded. Later tables do not change it. */
  row: TableRow | null;
}

/** The fields of a stored Combatant to change. Others are kept. */
export interface CombatantChangesInput {
  /** The new `characterClass`. */
  characterClass?: CharacterClass | null;
  /** The new `level`. (1 to 20) */
  level?: number | null;
  /** The new `levelBump`. (0 to 19) */
  levelBump?: number | null;
  /** The new `customTrack`. (1 to 20 items) */
  customTrack?: Array<StepInput> | null;
  /** The new `fortitudeDie`. */
  fortitudeDie?: boolean | null;
  /** The new `wounds`. */
  wounds?: number | null;
  /** The new `targetShift`. */
  targetShift?: number | null;
  /** The new `conPoints`. (0 to 2) */
  conPoints?: number | null;
  /** The new `maxConPoints`. (0 to 2) */
  maxConPoints?: number | null;
  /** The new `className`. (1 to 100 characters) */
  className?: string | null;
  /** The new `row`. */
  row?: TableRowInput | null;
}

/** A character or monster with a track of Usage Dice instead of hit points. */
export interface CombatantInput {
  /** With `level`, selects the track from the class table. */
  characterClass?: CharacterClass | null;
  /** The class level, or a monster's Hit Dice. With `customTrack`, omit it or send 0. (1 to 20) */
  level?: number | null;
  /** Use the row this many levels higher, up to row 20. (0 to 19) */
  levelBump?: number | null;
  /** A custom track, instead of a class and level. (1 to 20 items) */
  customTrack?: Array<StepInput> | null;
  /** Add a last step of a d2 on 2, unless the track already ends in a d2. */
  fortitudeDie?: boolean | null;
  /** The number of steps lost. The combatant is out when all are lost. */
  wounds?: number | null;
  /** Added to the current step's target. Wear raises it, and consolation lowers it. */
  targetShift?: number | null;
  /** The CON points left. Each averts a hit whose save missed by 1. (0 to 2) */
  conPoints?: number | null;
  /** The CON points after full healing. By default, `conPoints`. (0 to 2) */
  maxConPoints?: number | null;
  /** A class from a custom class table, instead of `characterClass`. (1 to 100 characters) */
  className?: string | null;
  /** Filled in from the custom class table, if one is loaded. Later tables do not change it. */
  row?: TableRowInput | null;
}

/** A game master's correction. It changes the given fields and those derived from them. */
export interface CorrectionInput {
  /** The id of the character. (1 to 100 characters) */
  character: string;
  /** Why, for the log. (1 to 256 characters) */
  reason: string;
  /** A new name. (1 to 100 characters) */
  name?: string | null;
  /** Hide the character's states from now on, or show them. */
  hidden?: boolean | null;
  /** Changes to the caster, which is added if the character has none. */
  caster?: CasterChangesInput | null;
  /** Changes to the combatant, which is added if the character has none. */
  combatant?: CombatantChangesInput | null;
  /** Changes to the attacks, which is added if the character has none. */
  attacks?: AttacksChangesInput | null;
  /** Changes to the adventurer, which is added if the character has none. */
  adventurer?: AdventurerChangesInput | null;
  /** Changes to the pack, which is added if the character has none. */
  pack?: PackChangesInput | null;
  /** Changes to the sheet, which is added if the character has none. */
  sheet?: SheetChangesInput | null;
}

/** One row of a probability distribution. */
export interface CountChance {
  /** How many. */
  count: number;
  /** The chance of exactly that many. */
  chance: Exact;
}

/** A deleted session. If rejected, only `errors` is set. */
export interface DeletionPayload {
  /** The session's id. */
  deleted: string | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
}

/** One value that a field can have. */
export interface DerivedChance {
  /** A number, "true", "false", "null", or a string, unquoted. */
  value: string;
  /** The chance of exactly that value. */
  chance: Exact;
}

/** The odds of one field of an outcome. */
export interface DerivedFact {
  /** Its path. A list item is keyed by its `name` or else, if it has a state, by its index. */
  field: Array<string>;
  /** Each value, lowest first. */
  chances: Array<DerivedChance>;
  /** The mean of a number. Null if anything is cut off. */
  mean: Exact | null;
}

/** The odds of an action, computed by running its rule on every path of faces. */
export interface DerivedOdds {
  /** The outcome's own fields, and nested ones that the dice can change. */
  facts: Array<DerivedFact>;
  /** The chance that a die explodes more than 3 times, which `facts` omits. */
  cutOff: Exact;
}

/** An action. */
export interface DescribedAction {
  /** The mutation. */
  name: string;
  /** The label of its tab. */
  title: string;
  /** The label of its button. */
  button: string;
  /** A line of help. */
  about: string | null;
  /** The type of its input. */
  input: string;
  /** The type of its outcome. */
  outcome: string;
  /** The query for its odds. */
  odds: string | null;
  /** The type of those odds. */
  answer: string | null;
}

/** A field of a state, an input or a result. */
export interface DescribedField {
  /** Its name in the API. */
  name: string;
  /** Its label. */
  title: string;
  /** The kind of its value, or of each list item. */
  kind: DescribedKind;
  /** For a PART or a state, its name among `types`. */
  type: string | null;
  /** Whether it holds a list. */
  isList: boolean;
  /** Whether it has no default. */
  required: boolean;
  /** Whether it may be null. */
  nullable: boolean;
  /** The lower bound of a number, or of the length of a string or a list. */
  least: number | null;
  /** The upper bound. */
  most: number | null;
  /** The values of a choice. */
  choices: Array<string>;
  /** Whether its value in a receipt may differ from the request. */
  implied: boolean;
  /** Its `default` and its UI hints, as JSON. */
  hint: string;
}

/** A field's kind. CHARACTER, TARGET and BY name a character. A session supplies a STATE. */
export type DescribedKind =
  | "NUMBER"
  | "TEXT"
  | "FLAG"
  | "CHOICE"
  | "PART"
  | "EXACT"
  | "CHARACTER"
  | "TARGET"
  | "BY"
  | "STATE"
  | "READ_STATE";

/** A state that a character may have. */
export interface DescribedState {
  /** The character's field. */
  name: string;
  /** Its type. */
  type: string;
}

/** A rule system. */
export interface DescribedSystem {
  /** Its name in receipts. */
  id: string;
  /** Its display name. */
  title: string;
  /** Its character states. */
  states: Array<DescribedState>;
  /** Its actions. */
  actions: Array<DescribedAction>;
  /** Its fields of `setHouseRules`. */
  houseRules: Array<string>;
}

/** A state, an input, a result, or an object nested in one. */
export interface DescribedType {
  /** Its class's name. */
  name: string;
  /** Its heading. */
  title: string;
  /** A line of help. */
  about: string | null;
  /** In display order. */
  fields: Array<DescribedField>;
}

/** A dice engine whose interpretation of dice notation Rollproof can follow. */
export type Dialect = "FOUNDRY" | "ROLL20" | "AVRAE";

/** Dice that the client supplies. Omit it for real play, and the server rolls. */
export interface DiceInput {
  /** The same seed gives the same dice on every server and in every release. (1 to 256 characters) */
  seed?: string | null;
  /** The faces of physical or scripted dice, in the order in which the rules roll them. (0 to 1000 items) */
  faces?: Array<number> | null;
}

/** The edition of Savage Worlds. A failure costs in full in DELUXE, and 1 in ADVENTURE. */
export type Edition = "DELUXE" | "ADVENTURE";

/** The end of a turn. */
export interface EndTurnInput {
  /** Fail unless it is their turn, so that two requests to end it do not end two. (1 to 100 characters) */
  character?: string | null;
}

/** The turn that has begun. */
export interface EndTurnOutcome {
  /** The current turn. */
  next: SessionTurn;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface EndTurnPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The turn that has begun. */
  outcome: EndTurnOutcome | null;
}

/** Why a request was rejected. Later releases may add values. */
export type ErrorCode =
  | "INVALID_INPUT"
  | "LIMIT_EXCEEDED"
  | "FACES_MISMATCH"
  | "NO_POWER_DIE"
  | "COST_TOO_HIGH"
  | "OUT_OF_ACTION"
  | "INCAPACITATED"
  | "RESTING"
  | "NOT_ENOUGH_PLAY"
  | "NOT_RESTING"
  | "NOT_INCAPACITATED"
  | "NO_WAKE_ATTEMPTS"
  | "UNAUTHENTICATED"
  | "FORBIDDEN"
  | "RATE_LIMITED"
  | "STORE_UNAVAILABLE"
  | "SESSION_NOT_FOUND"
  | "SESSION_CLOSED"
  | "CHARACTER_NOT_FOUND"
  | "STALE_SEQUENCE"
  | "REQUEST_ID_REUSED"
  | "LOG_FORKED"
  | "INTERNAL_ERROR"
  | "SESSION_DAMAGED"
  | "RULE_FAILED"
  | "BAD_SIGNATURE"
  | "CALL_NOT_FOUND"
  | "SUPPLY_SPENT"
  | (string & {});

/** An exact number. */
export interface Exact {
  /** In lowest terms: "5/128", or "5" for an integer. It may have thousands of digits. */
  fraction: string;
  /** The nearest floating-point number. */
  value: number;
}

/** An attribute, skill or item used in a scenario. It costs a d10. */
export interface FactorInput {
  /** The factor's name. (1 to 100 characters) */
  name: string;
  /** The pool to charge. By default, the pool of the scenario's `kind`. */
  pool?: Pool | null;
  /** Percentage points added to a check's `chance`. (-1000 to 1000) */
  rating?: number | null;
  /** Replaces the factor, at the same cost, if its rating is higher. */
  skill?: RatedSkillInput | null;
}

/** How to use the points of a rest in progress. */
export interface FinishRestInput {
  /** The adventurer who is resting. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** Roll a percentile: 50 or more doubles the points, and less loses them all. */
  gamble?: boolean | null;
  /** The maximum points for Energy; Mind gets the remainder. By default the lower pool gets each. (0 to 100) */
  toEnergy?: number | null;
}

/** The result of finishing a rest. */
export interface FinishRestOutcome {
  /** The adventurer afterwards. */
  adventurer: Adventurer;
  /** Whether the gamble doubled the points. Null without a gamble. */
  gambleWon: boolean | null;
  /** Points added to Energy. */
  energyGained: number;
  /** Points added to Mind. */
  mindGained: number;
  /** Points discarded because a pool was full. */
  pointsWasted: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface FinishRestPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of finishing a rest. */
  outcome: FinishRestOutcome | null;
}

/** A spell, a potion or a night's rest. */
export interface HealingInput {
  /** The combatant to heal. Required without a session, and invalid in one. */
  combatant?: CombatantInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** How each Hit Die heals. */
  method?: HealingMethod | null;
  /** The number of dice of healing in the original game. With FULL, omit it or send 0. (1 to 100) */
  hitDice?: number | null;
  /** For ROLL: a roll that does not step up lowers the current target by 1, down to 2. */
  consolation?: boolean | null;
  /** The character who acts, whom the summary names. In a session it is a stored character's id, and a player must pass it when a target is not their own. (1 to 100 characters) */
  by?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
}

/** ROLL steps up on a face under the target, STEP always does, and FULL heals everything. */
export type HealingMethod = "ROLL" | "STEP" | "FULL";

/** The odds of healing. */
export interface HealingOdds {
  /** The chance of each number of steps regained, fewest first. */
  woundsHealed: Array<CountChance>;
  /** The chance of having no wounds afterwards. */
  unwounded: Exact;
  /** The mean number of steps regained. */
  expectedWoundsHealed: Exact;
}

/** The result of healing a combatant. */
export interface HealingOutcome {
  /** The combatant afterwards. */
  combatant: Combatant;
  /** The steps regained. */
  woundsHealed: number;
  /** The steps that the combatant now has. */
  stepsLeft: number;
  /** The current die and target, or null if the combatant is still out. */
  nextSave: Step | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface HealingPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of healing a combatant. */
  outcome: HealingOutcome | null;
}

/** An attack that has hit. */
export interface HitInput {
  /** The combatant who is hit. Required without a session, and invalid in one. */
  combatant?: CombatantInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** One attack's damage as printed ("6d6", "2-12", "1d8+3 + poison"). Each die is one save. (1 to 256 characters) */
  damage?: string | null;
  /** The number of saves. With `damage`, omit it or send 0. With neither field it is 1. (1 to 100) */
  hits?: number | null;
  /** Each averted hit raises the current target by 1, up to the die's sides. */
  wear?: boolean | null;
  /** Whether a CON point may be spent on a save that misses by 1. */
  spendConPoints?: boolean | null;
  /** The character who acts, whom the summary names. In a session it is a stored character's id, and a player must pass it when a target is not their own. (1 to 100 characters) */
  by?: string | null;
}

/** The odds of an attack that has hit. */
export interface HitOdds {
  /** The chance of each number of wounds, fewest first. */
  woundsTaken: Array<CountChance>;
  /** The chance of being out afterwards. */
  out: Exact;
  /** The mean number of single saves from this state until out, with the same options. */
  expectedHitsToFall: Exact;
  /** The distribution of that number, cut off at a tail of 1 in 10,000. Empty in an area hit. */
  hitsToFall: Array<CountChance>;
  /** The chance of outlasting the last row of `hitsToFall`. It is larger for a long track. */
  moreHitsToFall: Exact | null;
}

/** The result of an attack on a combatant. */
export interface HitOutcome {
  /** The combatant afterwards. */
  combatant: Combatant;
  /** One save for each hit, stopping when the combatant is out. */
  saves: Array<Save>;
  /** The steps lost to this attack. */
  woundsTaken: number;
  /** The steps that remain. */
  stepsLeft: number;
  /** Whether no step remains. The group decides if that means down, dying or dead. */
  out: boolean;
  /** The current die and target, or null if the combatant is out. */
  nextSave: Step | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface HitPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of an attack on a combatant. */
  outcome: HitOutcome | null;
}

/** The session's own house rules, which replace the server's and any earlier ones. */
export interface HouseRulesInput {
  /** A custom Usage Dice class table, as CSV in the format of `rollproof table --csv`. (1 to 30000 characters) */
  classTable?: string | null;
}

/** House rules that are now in force. Characters keep what they have until it is corrected. */
export interface HouseRulesOutcome {
  /** Their names. */
  loaded: Array<string>;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface HouseRulesPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** House rules that are now in force. Characters keep what they have until it is corrected. */
  outcome: HouseRulesOutcome | null;
}

/** A player to invite. Inviting a current player again replaces their permissions. */
export interface InvitationInput {
  /** The player's name, which becomes the `actor` of their entries. (1 to 100 characters) */
  name: string;
  /** The characters that they may act with. (0 to 50 items) */
  characters: Array<string>;
  /** The actions that they may use, such as "resolveCast". (1 to 50 items) */
  operations: Array<string>;
  /** Let them name any character as a target: whoever is hit or healed, and assistants. */
  targetsAnyone?: boolean | null;
  /** Let them give the faces of physical dice, in a session opened with `allowFaces`. */
  faces?: boolean | null;
}

/** A player who was invited. */
export interface InvitationOutcome {
  /** The player, and what they may do. */
  player: Player;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface InvitationPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The player's token. Inviting them again returns the same one, until they are revoked. */
  token: string | null;
  /** A player who was invited. */
  outcome: InvitationOutcome | null;
}

/** A public key of the actor's, whose private key stays on their device. */
export interface KeyInput {
  /** An Ed25519 public key, as 32 bytes in base64url. */
  publicKey: string;
  /** Another of the actor's keys, which is dropped. */
  replaces?: string | null;
}

/** A key that now signs its actor's rolls. */
export interface KeyOutcome {
  /** What people compare aloud. */
  fingerprint: string;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface KeyPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A key that now signs its actor's rolls. */
  outcome: KeyOutcome | null;
}

/** The permissions of the request's token. */
export interface Me {
  /** The token's role. */
  role: Role;
  /** The `actor` of their entries: "owner", "viewer", or the player's name. */
  name: string;
  /** The characters that they may act with. */
  characters: Array<string>;
  /** The actions that they may take. */
  operations: Array<string>;
  /** Whether they may name any character as a target. */
  targetsAnyone: boolean;
  /** Whether they may supply the faces of physical dice. */
  faces: boolean;
  /** The SHA-256 of the seed of their next signed action, once they have a key. */
  commitment: string | null;
}

/** A key and value that a backend attaches to a session, such as an account id. */
export interface MetadataItem {
  /** Its name, such as "account". */
  key: string;
  /** Its value, which is matched exactly. */
  value: string;
}

/** A key and value that a backend attaches to a session, such as an account id. */
export interface MetadataItemInput {
  /** Its name, such as "account". (1 to 100 characters) */
  key: string;
  /** Its value, which is matched exactly. (1 to 256 characters) */
  value: string;
}

/** A monster's state and attacks. */
export interface Monster {
  /** The monster's state, unwounded. */
  combatant: Combatant;
  /** The monster's attacks, in the order printed. */
  attacks: Array<Attack>;
}

/** The next die to roll, when too few faces were given. */
export interface NeededDie {
  /** How many sides it has. */
  sides: number;
  /** What it is rolled for. */
  purpose: RollPurpose;
  /** Whose die it is, as the input names them. */
  character: string | null;
}

/** A line for the log. */
export interface NoteInput {
  /** The text. (1 to 256 characters) */
  text: string;
}

/** A line in the log. */
export interface NoteOutcome {
  /** The text. */
  text: string;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface NotePayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A line in the log. */
  outcome: NoteOutcome | null;
}

/** A new session. */
export interface OpenSessionInput {
  /** A name for display. (1 to 100 characters) */
  name?: string | null;
  /** The characters to begin with. (0 to 200 items) */
  characters?: Array<SessionCharacterInput> | null;
  /** For tests: entry n rolls from the seed "SEED/n", so anyone can predict the dice. (1 to 256 characters) */
  seed?: string | null;
  /** Let the owner, and players invited with `faces`, enter the faces of physical dice. */
  allowFaces?: boolean | null;
  /** A random token of your own, which makes the request safe to retry. (32 to 256 characters) */
  ownerToken?: string | null;
  /** Your own data, stored outside the log. Only admin keys and webhooks receive it. (0 to 8 items) */
  metadata?: Array<MetadataItemInput> | null;
}

/** A session and its tokens. If rejected, only `errors` is set. */
export interface OpenSessionPayload {
  /** The session. */
  session: Session | null;
  /** May do everything. The server keeps only its hash, so keep it safe. */
  ownerToken: string | null;
  /** May read the session and subscribe to it. Null in a retry, if it has since been changed. */
  viewerToken: string | null;
  /** The receipt of entry 0. */
  receipt: Receipt | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
}

/** A session as it opened. */
export interface OpeningOutcome {
  /** The characters that it began with. */
  characters: Array<SessionCharacter>;
}

/** The outcome of any entry. Later releases may add types. */
export type Outcome =
  | CastOutcome
  | RecoveryOutcome
  | TraitOutcome
  | HitOutcome
  | AreaHitOutcome
  | HealingOutcome
  | ScenarioOutcome
  | StartRestOutcome
  | FinishRestOutcome
  | WakeUpOutcome
  | OvernightOutcome
  | SupplyOutcome
  | RollOutcome
  | AdjustmentOutcome
  | OpeningOutcome
  | CharacterOutcome
  | RemovalOutcome
  | InvitationOutcome
  | RevocationOutcome
  | RevealOutcome
  | RevertOutcome
  | RotationOutcome
  | RenewalOutcome
  | ClosingOutcome
  | KeyOutcome
  | CallOutcome
  | CancellationOutcome
  | RefusedCallOutcome
  | TurnsOutcome
  | EndTurnOutcome
  | NoteOutcome
  | HouseRulesOutcome
  | RefusedActionOutcome
  | SealedOutcome
  | UnknownOutcome;

/** A night's sleep. */
export interface OvernightInput {
  /** The adventurer who sleeps, in any state. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
}

/** The result of a night's sleep. */
export interface OvernightOutcome {
  /** The adventurer, awake and with full pools. */
  adventurer: Adventurer;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface OvernightPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of a night's sleep. */
  outcome: OvernightOutcome | null;
}

/** The supplies that a character carries. */
export interface Pack {
  /** The supplies. Their names must be unique. */
  supplies: Array<Supply>;
}

/** The fields of a stored Pack to change. Others are kept. */
export interface PackChangesInput {
  /** The items to add or replace, matched by name. Others are kept. (0 to 50 items) */
  supplies?: Array<SupplyInput> | null;
  /** The names of the items to remove. (0 to 50 items) */
  removeSupplies?: Array<string> | null;
}

/** The supplies that a character carries. */
export interface PackInput {
  /** The supplies. Their names must be unique. (0 to 50 items) */
  supplies?: Array<SupplyInput> | null;
}

/** The fields that every action returns. If rejected, only `errors` is set. */
export interface Payload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
}

/** Someone whom the owner has invited, and what they may do. */
export interface Player {
  /** The `actor` of the player's entries. */
  name: string;
  /** The characters that they may act with. */
  characters: Array<string>;
  /** The actions that they may use. */
  operations: Array<string>;
  /** The entry that first invited them. After a revocation, a new invitation resets it. */
  since: number;
  /** Whether they may name any character as a target. */
  targetsAnyone: boolean;
  /** Whether they may give the faces of physical dice. */
  faces: boolean;
}

/** A player's token. */
export interface PlayerToken {
  /** The player's name. */
  name: string;
  /** The token that their invitation returned. */
  token: string;
}

/** The pool that a factor drains. */
export type Pool = "ENERGY" | "MIND";

/** A step of the Power Die. SPENT stands for no die, because many clients drop nulls. */
export type PowerDie = "SPENT" | "D4" | "D6" | "D8" | "D10" | "D12";

/** One value of the Power Die, and its probability. */
export interface PowerDieChance {
  /** A step of the Power Die. */
  die: PowerDie;
  /** The chance of ending on that step. */
  chance: Exact;
}

/** A problem in machine-readable form. */
export interface ProblemCode {
  /** The check that failed. */
  check: Check;
  /** Why, if that is no sign of cheating. */
  cause: Cause | null;
  /** In a log, the index of the entry that failed. */
  entry: number | null;
}

/** A skill that can replace a factor. */
export interface RatedSkillInput {
  /** The skill's name. (1 to 100 characters) */
  name: string;
  /** Percentage points added to a check's `chance`. (-1000 to 1000) */
  rating: number;
}

/** An action's input, dice and outcome, signed by the server. */
export interface Receipt {
  /** The SHA-256 of the token, or of what comes before the first ~ in a sealed entry's. */
  id: string;
  /** A compact JWS, or an SD-JWT for a sealed entry. /.well-known/jwks.json has the keys. */
  token: string;
  /** The entry's index in its session's log, or null without a session. */
  sequence: number | null;
}

/** How often a caster rolls to recover: every 60, 30 or 15 minutes. */
export type Recharge = "NORMAL" | "RAPID" | "IMPROVED_RAPID";

/** A period of rest for a caster. */
export interface RecoveryInput {
  /** The caster who recovers. Required without a session, and invalid in one. */
  caster?: CasterInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The duration of the rest. (0 to 10080) */
  minutes: number;
}

/** The odds of a caster's rest. */
export interface RecoveryOdds {
  /** The chance of each die afterwards, smallest first. */
  dieAfter: Array<PowerDieChance>;
  /** The mean minutes of rest until the die reaches `maxDie`. The input's `minutes` is ignored. */
  expectedMinutesToFull: Exact;
}

/** The result of a caster's rest. */
export interface RecoveryOutcome {
  /** The caster afterwards. */
  caster: Caster;
  /** The number of steps that the die rose. */
  stepsGained: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RecoveryPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of a caster's rest. */
  outcome: RecoveryOutcome | null;
}

/** A player's action on a hidden character that the rules rejected. It changed nothing. */
export interface RefusedActionOutcome {
  /** The error code that the owner would have received. */
  code: string;
  /** The error message that the owner would have received. */
  message: string;
}

/** A call that the rules rejected when it was thrown. It has ended. */
export interface RefusedCallOutcome {
  /** The error code that the action would have returned. */
  code: string;
  /** What was wrong. */
  message: string;
}

/** A character who leaves the session. */
export interface RemovalInput {
  /** The id of the character. (1 to 100 characters) */
  character: string;
}

/** A character who has left. The log keeps their entries. */
export interface RemovalOutcome {
  /** The id of the character. */
  removed: string;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RemovalPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A character who has left. The log keeps their entries. */
  outcome: RemovalOutcome | null;
}

/** STORE: the store may have lost entries. RULE: a rule failed after it had rolled. */
export type RenewalCause = "STORE" | "RULE";

/** The server has replaced the next roll's seed, since someone may have known it. */
export interface RenewalOutcome {
  /** What happened. */
  cause: RenewalCause;
}

/** The odds of finishing a rest with and without a gamble. The input's `gamble` is ignored. */
export interface RestOdds {
  /** The chance that a gamble doubles the points. */
  gambleWon: Exact;
  /** The points that Energy and Mind gain without a gamble, excluding any above 100. */
  expectedPointsTaking: Exact;
  /** The mean points that Energy and Mind gain with a gamble. */
  expectedPointsGambling: Exact;
}

/** The entries to disclose to every reader. One that is not sealed is unaffected. */
export interface RevealInput {
  /** These entries. (1 to 1000 items) */
  sequences?: Array<number> | null;
  /** This entry and all before it. */
  through?: number | null;
}

/** Entries that are disclosed to every reader. Query them again to see them. */
export interface RevealOutcome {
  /** The entries that were listed, in order. */
  sequences: Array<number>;
  /** The entry up to which all were revealed. */
  through: number | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RevealPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** Entries that are disclosed to every reader. Query them again to see them. */
  outcome: RevealOutcome | null;
}

/** An action, or a character's correction, replacement or removal, to undo. */
export interface RevertInput {
  /** The entry, which must be among the last 100. */
  sequence: number;
  /** Why, for the log. (1 to 256 characters) */
  reason: string;
}

/** An entry that was undone. It stays in the log. */
export interface RevertOutcome {
  /** The entry's sequence. */
  reverted: number;
  /** Its characters, with the states that they had before it. */
  characters: Array<SessionCharacter>;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RevertPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** An entry that was undone. It stays in the log. */
  outcome: RevertOutcome | null;
}

/** A player to revoke. */
export interface RevocationInput {
  /** The player's name. (1 to 100 characters) */
  name: string;
}

/** A player whose token no longer works. */
export interface RevocationOutcome {
  /** The player's name. */
  revoked: string;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RevocationPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A player whose token no longer works. */
  outcome: RevocationOutcome | null;
}

/** The token's role. */
export type Role = "OWNER" | "PLAYER" | "VIEWER";

/** The result of one die. */
export interface Roll {
  /** How many sides the die has. */
  sides: number;
  /** The face that it showed, from 1 to its sides. */
  face: number;
  /** What it was rolled for. */
  purpose: RollPurpose;
}

/** A roll in dice notation. */
export interface RollInput {
  /** A formula, such as 4d6kh3+2, 1d20+@mod, 6d10cs>=8, floor(3d6/2) or {1d8x,1d6x}kh. (1 to 256 characters) */
  notation: string;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** A value for each @name that is not on the sheet. Unused variables are ignored. (0 to 50 items) */
  variables?: Array<VariableInput> | null;
  /** A target number. The roll succeeds if its total is at least this. (-1000 to 1000) */
  against?: number | null;
  /** The dice engine whose interpretation of the notation to use. */
  dialect?: Dialect | null;
  /** The character's values for the @names. In a session, the stored sheet is used. */
  sheet?: SheetInput | null;
}

/** The odds of a roll in dice notation. */
export interface RollOdds {
  /** The canonical notation, such as "4d6kh3+2". */
  notation: string;
  /** The probability of each total, in ascending order of total. */
  totals: Array<TotalChance>;
  /** The mean total. */
  expectedTotal: Exact;
  /** The probability that the total is at least `against`. Null if `against` was omitted. */
  success: Exact | null;
}

/** The outcome of a roll in dice notation. */
export interface RollOutcome {
  /** The canonical notation, such as "4d6kh3+2", with each variable replaced by its value. */
  notation: string;
  /** The value of the whole formula. */
  total: number;
  /** Each term, from left to right. */
  terms: Array<RolledTerm>;
  /** The roll's label: the text after `#`. */
  label: string | null;
  /** Whether `total` is at least `against`. Null if `against` was omitted. */
  success: boolean | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RollPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The outcome of a roll in dice notation. */
  outcome: RollOutcome | null;
}

/** What a die was rolled for. Later releases may add values. */
export type RollPurpose =
  | "SKILL"
  | "WILD"
  | "CONFIRM"
  | "POWER"
  | "RECOVERY"
  | "SAVE"
  | "HEAL"
  | "PLAY"
  | "UNITS"
  | "TENS"
  | "CAST"
  | "FACTOR"
  | "REST"
  | "WAKE"
  | "DICE"
  | "UNKNOWN"
  | "USAGE"
  | (string & {});

/** One die of a term, with its explosions. */
export interface RolledDie {
  /** The first face, followed by the face of each `!` explosion. */
  faces: Array<number>;
  /** The die's value: the sum of `faces`, after any Fate conversion, `min`, `max` or `cs`. */
  total: number;
  /** False if the die was dropped or rerolled, or belongs to a dropped member of a group. */
  kept: boolean;
  /** True if the next die replaced this one. */
  rerolled: boolean;
  /** True if this die exploded into the next one, by `x`, `xo` or `e`. */
  exploded: boolean;
  /** The number of sides, if the term's `sides` is null. Otherwise null. */
  sides: number | null;
}

/** One term of the notation's top-level sum. */
export interface RolledTerm {
  /** The term in canonical notation, without its sign. */
  notation: string;
  /** 1 if the term is added, or -1 if it is subtracted. */
  sign: number;
  /** The number of sides of each die, or null for a number, a group or an expression. */
  sides: number | null;
  /** The dice in the order rolled. Empty for a number. */
  dice: Array<RolledDie>;
  /** The term's value, before `sign` is applied. */
  total: number;
  /** The term's label from square brackets, such as "cold". */
  label: string | null;
}

/** A token to replace, since it has leaked or is lost. */
export interface RotationInput {
  /** The role whose token to replace. */
  role: TokenRole;
  /** For OWNER, a new random token of your own, which makes the change safe to retry. (32 to 256 characters) */
  ownerToken?: string | null;
}

/** A token that no longer works. */
export interface RotationOutcome {
  /** Whose it was. */
  role: TokenRole;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface RotationPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The new token. A retry returns it while it is valid, except a generated owner token. */
  token: string | null;
  /** The viewers' new token, which for the role VIEWER is `token`. */
  viewerToken: string | null;
  /** A token that no longer works. */
  outcome: RotationOutcome | null;
}

/** A server's rule systems. */
export interface RuleSystems {
  /** The rule systems. */
  systems: Array<DescribedSystem>;
  /** The types that they reference. */
  types: Array<DescribedType>;
}

/** One roll against one hit. */
export interface Save {
  /** The die rolled. */
  die: UsageDie;
  /** The target for this save, including any shift. */
  target: number;
  /** The face rolled. */
  face: number;
  /** Whether the hit did no harm. */
  averted: boolean;
  /** Whether a CON point was spent to avert it. */
  nudged: boolean;
}

/** Anything that an adventurer attempts: a fight, a climb, a plea or a spell. */
export interface ScenarioInput {
  /** The lead, who pays the Play. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The kind of scenario. */
  kind: ScenarioKind;
  /** The lead's factors. At least one is required without a `megaspell`. (0 to 20 items) */
  factors?: Array<FactorInput> | null;
  /** Teammates who help. (0 to 10 items) */
  assistants?: Array<AssistantInput> | null;
  /** How success is decided. Without it or a megaspell, the result is UNDECIDED. */
  check?: CheckInput | null;
  /** Casts to chain, instead of `check`. (1 to 20 items) */
  megaspell?: Array<SpellCastInput> | null;
  /** What a botched megaspell costs. ALL_COMPLETED requires a cast with a check. */
  botchCost?: BotchCost | null;
  /** Start with as little as 1 Play, at the risk of a collapse. Ignored for DEFEND. */
  riskPlay?: boolean | null;
  /** Extra Energy that the lead loses on a failure or botch. Requires a check. (0 to 100) */
  energyLossOnFailure?: number | null;
}

/** COMBAT, DEFEND, ESCAPE and PHYSICAL drain Energy, the others Mind. DEFEND costs no Play. */
export type ScenarioKind =
  "COMBAT" | "DEFEND" | "ESCAPE" | "PHYSICAL" | "CONFRONT" | "SOCIAL" | "STUDY" | "MAGIC";

/** The odds of a scenario. A collapse is not a success, and costs no Energy or Mind. */
export interface ScenarioOdds {
  /** The chance of SUCCESS. Null with neither a check nor a megaspell. */
  success: Exact | null;
  /** The chance that the Play roll exceeds the lead's remaining Play. */
  collapse: Exact;
  /** The chance that the lead ends incapacitated, by a collapse or by an empty pool. */
  incapacitated: Exact;
  /** The lead's mean Energy cost as rolled, with any loss on failure. */
  expectedEnergyCost: Exact;
  /** The lead's mean Mind cost as rolled, with any megaspell. */
  expectedMindCost: Exact;
}

/** How a scenario ended, and what it cost. */
export interface ScenarioOutcome {
  /** The lead afterwards. */
  adventurer: Adventurer;
  /** The lead's d4 of Play, as rolled. */
  playCost: number;
  /** The lead's Energy cost as rolled, with any loss on failure. The pool stops at 0. */
  energyCost: number;
  /** The lead's Mind cost as rolled, with any megaspell. The pool stops at 0. */
  mindCost: number;
  /** The name of each of the lead's factors, or of the skill that replaced it. */
  factorsUsed: Array<string>;
  /** The outcome for each assistant, in input order. */
  assistants: Array<AssistantOutcome>;
  /** How the scenario ended. */
  result: ScenarioResult;
  /** The percentage that the check was rolled against. Null without a roll, or for a megaspell. */
  chance: number | null;
  /** The number of casts that passed. Null without a megaspell. */
  castsCompleted: number | null;
  /** True after a failure or botch in COMBAT. */
  mustDefend: boolean;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface ScenarioPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** How a scenario ended, and what it cost. */
  outcome: ScenarioOutcome | null;
}

/** How a scenario ended. UNDECIDED means that it had no check, so the players decide. */
export type ScenarioResult = "SUCCESS" | "FAILURE" | "BOTCH" | "COLLAPSED" | "UNDECIDED";

/** Replaces the outcome of an entry that is sealed from you. */
export interface SealedOutcome {
  /** The entry's public summary. */
  notice: string;
}

/** A stored game: its characters, its players and the head of its log. */
export interface Session {
  /** The session's id. */
  id: string;
  /** A name for display. */
  name: string | null;
  /** Whether it has ended. */
  closed: boolean;
  /** The sequence of the last entry. The opening is entry 0. */
  sequence: number;
  /** The SHA-256 of the next entry's server seed. Null in a seeded session. */
  nextCommitment: string | null;
  /** The characters, in the order in which they joined. */
  characters: Array<SessionCharacter>;
  /** The players whose tokens are valid. */
  players: Array<Player>;
  /** Your token's permissions. */
  me: Me;
  /** The actors who have keys. */
  signers: Array<SessionSigner>;
  /** The open calls, oldest first. */
  calls: Array<SessionCall>;
  /** The current turn, if a turn order is set. */
  turn: SessionTurn | null;
  /** Get a page of a session's log, oldest first. */
  entries: Array<SessionEntry>;
}

/** A roll request: an action that the owner recorded, which waits for a player's throw. */
export interface SessionCall {
  /** The sequence of the entry that created it. */
  sequence: number;
  /** The id of that entry's receipt, which the thrower signs. */
  id: string;
  /** The SHA-256 of the call's own seed, which the thrower signs too. */
  commitment: string;
  /** The player's name. */
  thrower: string;
  /** The one public key that can throw it. */
  key: string;
  /** Whether the player must confirm it. Otherwise their client throws automatically. */
  ask: boolean;
}

/** A character in a session. */
export interface SessionCharacter {
  /** The client's own key, such as a VTT's actor id. It is matched exactly. */
  id: string;
  /** The name that summaries use. */
  name: string | null;
  /** Only the owner sees a hidden character's states. If omitted, it is unchanged. */
  hidden: boolean;
  /** The state for the rule system `power-die`. */
  caster: Caster | null;
  /** The state for the rule system `usage-dice`. */
  combatant: Combatant | null;
  /** The state for the rule system `usage-dice`. */
  attacks: Attacks | null;
  /** The state for the rule system `play-energy-mind`. */
  adventurer: Adventurer | null;
  /** The state for the rule system `supplies`. */
  pack: Pack | null;
  /** The state for the rule system `sheets`. */
  sheet: Sheet | null;
}

/** A character in a session. */
export interface SessionCharacterInput {
  /** The client's own key, such as a VTT's actor id. It is matched exactly. (1 to 100 characters) */
  id: string;
  /** The name that summaries use. (1 to 100 characters) */
  name?: string | null;
  /** Only the owner sees a hidden character's states. If omitted, it is unchanged. */
  hidden?: boolean | null;
  /** The state for the rule system `power-die`. */
  caster?: CasterInput | null;
  /** The state for the rule system `usage-dice`. */
  combatant?: CombatantInput | null;
  /** The state for the rule system `usage-dice`. */
  attacks?: AttacksInput | null;
  /** The state for the rule system `play-energy-mind`. */
  adventurer?: AdventurerInput | null;
  /** The state for the rule system `supplies`. */
  pack?: PackInput | null;
  /** The state for the rule system `sheets`. */
  sheet?: SheetInput | null;
}

/** One entry of a session's log. */
export interface SessionEntry {
  /** Its index in the log, from 0. */
  sequence: number;
  /** The name of the mutation, or "sealed" if the entry is sealed from you. */
  operation: string;
  /** Who sent it: "owner", or a player's name. For the operation renewSeed it is "host". */
  actor: string;
  /** The actor's id for the request, by which a client recognizes its own entry. */
  requestId: string | null;
  /** When it was created, by the server's clock, in RFC 3339. */
  at: string;
  /** One line of plain text for a chat log. */
  summary: string;
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** The outcome, whose type depends on the operation. */
  outcome: Outcome;
  /** The characters that the entry changed, as it left them and as you may see them. */
  characters: Array<SessionCharacter>;
  /** Whether it is sealed from you. If so, it has no rolls and its summary is the notice. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The signed receipt. */
  receipt: Receipt;
  /** The call that the entry creates. */
  call: SessionCall | null;
  /** The sequence of the call that the entry resolves. Its `actor` is then the thrower. */
  answers: number | null;
}

/** A session, whose token goes in the header `Authorization: Bearer TOKEN`. */
export interface SessionInput {
  /** The session's id. (1 to 100 characters) */
  id: string;
  /** Reject with STALE_SEQUENCE unless this is the sequence of the last entry. */
  expectedSequence?: number | null;
}

/** A session, as an admin key sees it. */
export interface SessionListing {
  /** The session's id. */
  id: string;
  /** A name for display. */
  name: string | null;
  /** The sequence of the last entry. */
  sequence: number;
  /** Whether it has ended. */
  closed: boolean;
  /** When the last entry was made, in RFC 3339. */
  lastActivity: string;
  /** The metadata that it was opened with. */
  metadata: Array<MetadataItem>;
}

/** An actor who has a key. */
export interface SessionSigner {
  /** A player's name, or "owner". */
  name: string;
  /** Their public keys. The last was used or registered last. */
  keys: Array<string>;
  /** The SHA-256 of the seed of their next signed action. */
  commitment: string;
}

/** A player's key that has an open subscription. */
export interface SessionThrower {
  /** The player's name. */
  name: string;
  /** The public key. */
  key: string;
}

/** The tokens that an owner distributes. */
export interface SessionTokens {
  /** The viewers' token. Null once `rotateToken` has replaced it alone, which returns it once. */
  viewerToken: string | null;
  /** One for each player whose token is valid. */
  players: Array<PlayerToken>;
}

/** The turn order and the current turn. */
export interface SessionTurn {
  /** The characters, in the order in which they act. */
  order: Array<string>;
  /** The one whose turn it is. */
  character: string;
  /** The round, from 1. */
  round: number;
}

/** A character's named integers, for any game. */
export interface Sheet {
  /** Each number. REST and the clients also accept a flat or nested object of numbers. */
  values: Array<SheetValue>;
}

/** The fields of a stored Sheet to change. Others are kept. */
export interface SheetChangesInput {
  /** The items to add or replace, matched by name. Others are kept. (0 to 200 items) */
  values?: Array<SheetValueInput> | null;
  /** The names of the items to remove. (0 to 200 items) */
  removeValues?: Array<string> | null;
}

/** A character's named integers, for any game. */
export interface SheetInput {
  /** Each number. REST and the clients also accept a flat or nested object of numbers. (0 to 200 items) */
  values?: Array<SheetValueInput> | null;
}

/** One number of a sheet. */
export interface SheetValue {
  /** Without the @, such as "hp" or "abilities.str.mod". Letter case matters. */
  name: string;
  /** The integer. */
  value: number;
}

/** One number of a sheet. */
export interface SheetValueInput {
  /** Without the @, such as "hp" or "abilities.str.mod". Letter case matters. (1 to 100 characters) */
  name: string;
  /** The integer. (-1000000 to 1000000) */
  value: number;
}

/** The result of an arcane skill roll. */
export interface SkillRoll {
  /** The higher die's sum, plus the modifier. */
  total: number;
  /** Whether the total reached the target number, without a critical failure. */
  success: boolean;
  /** The number of full 4s above the target number. */
  raises: number;
  /** Whether the roll showed two 1s, which always fails. */
  criticalFailure: boolean;
  /** True in DELUXE on a first 1 on the skill die, and in ADVENTURE on a critical failure. */
  backlash: boolean;
  /** The number of rerolls. The other fields describe the roll that was kept. */
  benniesSpent: number;
}

/** An arcane skill roll, made before the cost is paid. */
export interface SkillRollInput {
  /** The trait's die, which aces. */
  die: TraitDie;
  /** Added to the higher of the trait's die and the Wild Die. (-1000 to 1000) */
  modifier?: number | null;
  /** The minimum total that succeeds. (-1000 to 1000) */
  targetNumber?: number | null;
  /** True for a Wild Card, who also rolls the Wild Die; false for an Extra. */
  wildCard?: boolean | null;
  /** The Wild Die, which aces. An Extra rolls none, so only the default is accepted. */
  wildDie?: TraitDie | null;
  /** The edition whose rules for failure and backlash apply. */
  edition?: Edition | null;
  /** The maximum number of Bennies to spend. Each rerolls a failed roll. (0 to 10) */
  bennies?: number | null;
  /** An Edge by which raises lower the cost. */
  edge?: ArcaneEdge | null;
}

/** One cast of a megaspell. */
export interface SpellCastInput {
  /** The cast's name. (1 to 100 characters) */
  name: string;
  /** The cast's check. If omitted, the cast passes. */
  check?: CheckInput | null;
}

/** The start of a short rest. */
export interface StartRestInput {
  /** The adventurer who rests. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
}

/** The result of starting a rest. */
export interface StartRestOutcome {
  /** The adventurer, with the roll in `restPoints`. */
  adventurer: Adventurer;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface StartRestPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of starting a rest. */
  outcome: StartRestOutcome | null;
}

/** One step of a track. */
export interface Step {
  /** The die to save with. */
  die: UsageDie;
  /** The lowest face that averts a hit, from 2 to the die's sides. */
  target: number;
}

/** One step of a track. */
export interface StepInput {
  /** The die to save with. */
  die: UsageDie;
  /** The lowest face that averts a hit, from 2 to the die's sides. */
  target: number;
}

/** Something that runs out, such as torches, rations or arrows. */
export interface Supply {
  /** The supply's name. Names are compared ignoring case and extra whitespace. */
  name: string;
  /** The usage die, which represents the amount left. */
  die: SupplyDie;
}

/** A step of a supply's usage die. SPENT means that nothing is left. */
export type SupplyDie = "SPENT" | "D4" | "D6" | "D8" | "D10" | "D12" | "D20";

/** One value of a supply's die, and its probability. */
export interface SupplyDieChance {
  /** A step of the usage die. */
  die: SupplyDie;
  /** The chance of ending on that step. */
  chance: Exact;
}

/** Something that runs out, such as torches, rations or arrows. */
export interface SupplyInput {
  /** The supply's name. Names are compared ignoring case and extra whitespace. (1 to 100 characters) */
  name: string;
  /** The usage die, which represents the amount left. */
  die: SupplyDie;
}

/** The odds of using a supply. */
export interface SupplyOdds {
  /** The chance of each die after `uses`, smallest first. */
  dieAfter: Array<SupplyDieChance>;
  /** The mean number of uses until the supply is spent. The input's `uses` is ignored. */
  expectedUses: Exact;
}

/** The result of using a supply. */
export interface SupplyOutcome {
  /** The pack afterwards. */
  pack: Pack;
  /** The supply's die afterwards. */
  die: SupplyDie;
  /** The number of uses made: `uses`, or fewer if it ran out. The use that spends it counts. */
  usesMade: number;
  /** The number of steps that the die dropped. */
  stepsLost: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface SupplyPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of using a supply. */
  outcome: SupplyOutcome | null;
}

/** A copy of a row of a custom class table, stored in the combatant. */
export interface TableRow {
  /** The combatant's `className` or `characterClass` when it was looked up. */
  name: string;
  /** The combatant's `level` plus `levelBump` when it was looked up. */
  level: number;
  /** The steps, first step first. */
  track: Array<Step>;
}

/** A copy of a row of a custom class table, stored in the combatant. */
export interface TableRowInput {
  /** The combatant's `className` or `characterClass` when it was looked up. (1 to 100 characters) */
  name: string;
  /** The combatant's `level` plus `levelBump` when it was looked up. (1 to 39) */
  level: number;
  /** The steps, first step first. (1 to 20 items) */
  track: Array<StepInput>;
}

/** A call to throw. */
export interface ThrowInput {
  /** The call's sequence. */
  call: number;
}

/** The response of the action that the call recorded. If rejected, only `errors` is set. */
export interface ThrowPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The action's name, "refuseCall" if the rules rejected it, or "sealed". */
  operation: string | null;
  /** The outcome, whose type depends on the operation. */
  outcome: Outcome | null;
}

/** Whose token is changed. Every other token derives from the owner's, and ends with it. */
export type TokenRole = "VIEWER" | "OWNER";

/** One possible total and its probability. */
export interface TotalChance {
  /** The total. */
  total: number;
  /** The probability of exactly that total. */
  chance: Exact;
}

/** The die of a trait. For a d12+1 or a d4-2, send the +1 or -2 as `modifier`. */
export type TraitDie = "D4" | "D6" | "D8" | "D10" | "D12";

/** An attribute or skill to roll. */
export interface TraitInput {
  /** The trait's die, which aces. */
  die: TraitDie;
  /** Added to the higher of the trait's die and the Wild Die. (-1000 to 1000) */
  modifier?: number | null;
  /** The minimum total that succeeds. (-1000 to 1000) */
  targetNumber?: number | null;
  /** True for a Wild Card, who also rolls the Wild Die; false for an Extra. */
  wildCard?: boolean | null;
  /** The Wild Die, which aces. An Extra rolls none, so only the default is accepted. */
  wildDie?: TraitDie | null;
  /** The edition whose rules for failure and backlash apply. */
  edition?: Edition | null;
  /** The maximum number of Bennies to spend. Each rerolls a failed roll. (0 to 10) */
  bennies?: number | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
}

/** The odds of a trait roll, including rerolls with Bennies. */
export interface TraitOdds {
  /** The chance of a success, with or without a raise. */
  success: Exact;
  /** The chance of a success with at least one raise. */
  withRaise: Exact;
  /** The chance that the roll that is kept is a critical failure. */
  criticalFailure: Exact;
  /** The mean number of Bennies spent. */
  expectedBenniesSpent: Exact;
}

/** The result of a trait roll. `backlash` applies only if the trait is an arcane skill. */
export interface TraitOutcome {
  /** The higher die's sum, plus the modifier. */
  total: number;
  /** Whether the total reached the target number, without a critical failure. */
  success: boolean;
  /** The number of full 4s above the target number. */
  raises: number;
  /** Whether the roll showed two 1s, which always fails. */
  criticalFailure: boolean;
  /** True in DELUXE on a first 1 on the skill die, and in ADVENTURE on a critical failure. */
  backlash: boolean;
  /** The number of rerolls. The other fields describe the roll that was kept. */
  benniesSpent: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface TraitPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of a trait roll. `backlash` applies only if the trait is an arcane skill. */
  outcome: TraitOutcome | null;
}

/** The order in which characters act. */
export interface TurnsInput {
  /** The characters' ids, each once. An empty list ends the turns. (0 to 200 items) */
  order: Array<string>;
  /** Whose turn it is. Defaults to the first. (1 to 100 characters) */
  character?: string | null;
  /** The round number. With an empty `order`, omit it or send 0. (1 to 1000000) */
  round?: number | null;
}

/** A new order of turns, or their end. */
export interface TurnsOutcome {
  /** The current turn. */
  turn: SessionTurn | null;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface TurnsPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** A new order of turns, or their end. */
  outcome: TurnsOutcome | null;
}

/** Replaces the outcome of a rule system that is not installed. The receipt has it. */
export interface UnknownOutcome {
  /** The ids of the systems that the server lacks. */
  systems: Array<string>;
}

/** The die of a step. */
export type UsageDie = "D2" | "D4" | "D6" | "D8" | "D10" | "D12" | "D20";

/** A supply to use, once or several times. */
export interface UseSupplyInput {
  /** The pack that holds the supply. Required without a session, and invalid in one. */
  pack?: PackInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
  /** The supply's name, in any letter case. (1 to 100 characters) */
  supply: string;
  /** The number of uses. Each is one roll. (1 to 100) */
  uses?: number | null;
}

/** One error in a request. */
export interface UserError {
  /** The machine-readable reason. */
  code: ErrorCode;
  /** The human-readable cause and remedy. */
  message: string;
  /** The path from the argument's name, such as ["input", "caster", "die"]. */
  field: Array<string>;
  /** The next die to roll, if too few faces were given. */
  needs: NeededDie | null;
}

/** The value of one `@name` variable in the notation. */
export interface VariableInput {
  /** The case-sensitive name without the @, such as "mod" or "abilities.dex.mod". (1 to 100 characters) */
  name: string;
  /** The integer that replaces the variable. (-1000 to 1000) */
  value: number;
}

/** The verification report for a receipt or a log. */
export interface Verification {
  /** Whether every check passed. */
  valid: boolean;
  /** What is wrong. Each begins with the name of its check. */
  problems: Array<string>;
  /** The checks that failed. */
  failed: Array<Check>;
  /** What is proved, as sentences. Empty unless `valid`. */
  proved: Array<string>;
  /** What is not proved, although `valid`. */
  notProved: Array<string>;
  /** What happened, if `valid`: rebuilt by the replay, or a sealed entry's notice. */
  summary: string | null;
  /** The `problems` as codes, in the same order. */
  codes: Array<ProblemCode>;
}

/** The odds of waking. */
export interface WakeOdds {
  /** The chance that this attempt succeeds. */
  awake: Exact;
  /** The chance that this attempt or a later one succeeds. */
  awakeInAttemptsLeft: Exact;
}

/** An attempt to wake. */
export interface WakeUpInput {
  /** The incapacitated adventurer. Required without a session, and invalid in one. */
  adventurer?: AdventurerInput | null;
  /** In a session, the id of a stored character, which replaces the state. Without one, a name for the summary and the receipt. (1 to 100 characters) */
  character?: string | null;
  /** Text for the summary and the receipt, such as "Fireball". (1 to 100 characters) */
  label?: string | null;
}

/** The result of an attempt to wake. */
export interface WakeUpOutcome {
  /** The adventurer afterwards. */
  adventurer: Adventurer;
  /** Whether the dice showed a double. */
  awake: boolean;
  /** 3 minus the number of failed attempts. Waking resets it to 3. */
  attemptsLeft: number;
}

/** An outcome with its dice and its receipt. If rejected, only `errors` is set. */
export interface WakeUpPayload {
  /** Every die, in the order rolled. */
  rolls: Array<Roll>;
  /** One line of plain text for a chat log. */
  summary: string | null;
  /** The signed receipt. */
  receipt: Receipt | null;
  /** The characters that the entry changed, as you may see them. Empty without a session. */
  characters: Array<SessionCharacter>;
  /** Whether the entry is sealed from you, and so has no outcome and no rolls. */
  sealed: boolean;
  /** For an entry that was created sealed, the public summary. */
  notice: string | null;
  /** The call that was created instead of running the action. There is no outcome yet. */
  call: SessionCall | null;
  /** Why the request was rejected. Empty on success. */
  errors: Array<UserError>;
  /** The result of an attempt to wake. */
  outcome: WakeUpOutcome | null;
}

/** The methods of a client that come from the schema. */
export interface ClientCalls {
  /** The exact odds of a cast: the die afterwards, success, and how many such casts are left. */
  castOdds(input: CastInput, options?: CallOptions): Promise<CastOdds>;
  /** The exact odds of each die after a rest, and the mean time until the die is full. */
  recoveryOdds(input: RecoveryInput, options?: CallOptions): Promise<RecoveryOdds>;
  /** The exact odds of a success, a raise and a critical failure, and the mean Bennies spent. */
  traitOdds(input: TraitInput, options?: CallOptions): Promise<TraitOdds>;
  /** The exact odds of each number of wounds and of falling, and the mean hits to fall. */
  hitOdds(input: HitInput, options?: CallOptions): Promise<HitOdds>;
  /** The exact odds of an area attack, for each of its targets. */
  areaHitOdds(input: AreaHitInput, options?: CallOptions): Promise<AreaHitOdds>;
  /** The exact odds of each number of steps that healing restores. */
  healingOdds(input: HealingInput, options?: CallOptions): Promise<HealingOdds>;
  /** The exact odds of success, collapse and incapacity, and the lead's mean costs. */
  scenarioOdds(input: ScenarioInput, options?: CallOptions): Promise<ScenarioOdds>;
  /** The mean points that a rest restores with and without a gamble, with pools capped at 100. */
  restOdds(input: FinishRestInput, options?: CallOptions): Promise<RestOdds>;
  /** The exact chance of waking at this attempt, and before the attempts run out. */
  wakeOdds(input: WakeUpInput, options?: CallOptions): Promise<WakeOdds>;
  /** The exact odds of each die after using a supply, and the mean number of uses left in it. */
  supplyOdds(input: UseSupplyInput, options?: CallOptions): Promise<SupplyOdds>;
  /** Return the exact probability of every total of a roll, and the mean total. Dice with no highest total are an `INVALID_INPUT` error, and a formula that is too costly to compute is `LIMIT_EXCEEDED`. */
  rollOdds(input: RollInput, options?: CallOptions): Promise<RollOdds>;
  /** The exact chance of each value that a change to a sheet may leave. */
  adjustmentOdds(input: AdjustmentInput, options?: CallOptions): Promise<AdjustmentOdds>;
  /** The exact odds of each field of the outcome of `startRest`. */
  startRestOdds(input: StartRestInput, options?: CallOptions): Promise<DerivedOdds>;
  /** The exact odds of each field of the outcome of `restOvernight`. */
  restOvernightOdds(input: OvernightInput, options?: CallOptions): Promise<DerivedOdds>;
  /** Build a fully rested caster, with the die whose worth is nearest `powerPoints`. */
  newCaster(
    args?: {
      /** The starting Power Points of the Arcane Background. (0 to 1000) */
      powerPoints?: number | null;
      /** The number of times that the character has taken the Power Points Edge. (0 to 20) */
      powerPointsEdges?: number | null;
      /** How often the caster rolls to recover. */
      recharge?: Recharge | null;
    },
    options?: CallOptions,
  ): Promise<Caster>;
  /** The whole track of `combatant`, first step first, ignoring wounds and target shift. */
  usageTrack(
    args: {
      /** The combatant. */
      combatant: CombatantInput;
      /** True for a session's stored character, whose track ignores the loaded class table. */
      stored?: boolean | null;
      /** A session whose house rules apply. */
      session?: SessionInput | null;
    },
    options?: CallOptions,
  ): Promise<Array<Step>>;
  /** Each class and level's track and mean hits to fall, compared with rolled hit points. */
  classTable(
    args?: {
      /** Only this class. MONSTER selects the fighter's rows. */
      characterClass?: CharacterClass | null;
      /** Only this level. (1 to 20) */
      level?: number | null;
      /** Only this custom class. (1 to 100 characters) */
      className?: string | null;
      /** A class table in CSV, to use instead of the loaded one. (1 to 30000 characters) */
      csv?: string | null;
      /** A session whose house rules apply. */
      session?: SessionInput | null;
    },
    options?: CallOptions,
  ): Promise<Array<ClassRow>>;
  /** Build a monster's combatant and attacks from the `hitDice` and `damage` of a stat block. */
  newMonster(
    args: {
      /** The Hit Dice, such as "4+1", "12* (+10)", "1/2" or "1d4 hp". (1 to 256 characters) */
      hitDice: string;
      /** Every attack's damage, such as "1d4/1d4/1d8" or "2 claw +4 (1d8) or 1 gaze". (1 to 256 characters) */
      damage?: string | null;
    },
    options?: CallOptions,
  ): Promise<Monster>;
  /** Each rule system's states, actions and odds, from which a client can build forms. */
  ruleSystems(args?: {}, options?: CallOptions): Promise<RuleSystems>;
  /** The SHA-256 of the server seed that a request without a session will get. The server fixes its seed knowing only the id's hash, while the dice depend on the id. */
  commitment(
    args: {
      /** The SHA-256 of the request id that you will send, as 64 hex digits. (0 to 256 characters) */
      requestIdHash: string;
    },
    options?: CallOptions,
  ): Promise<string>;
  /** Verify a receipt's signature and dice, and replay its rules, with this server's keys. */
  verifyReceipt(
    args: {
      /** The receipt. Surrounding spaces, line breaks and quotes are ignored. (0 to 1048576 characters) */
      token: string;
      /** The commitment that you obtained before the roll. (1 to 256 characters) */
      commitment?: string | null;
      /** The request id that you sent. (1 to 256 characters) */
      requestId?: string | null;
      /** The id of the session that you expect. (1 to 100 characters) */
      sessionId?: string | null;
      /** A session's characters before this entry, for the summary. The receipt has only ids. (0 to 200 items) */
      names?: Array<CharacterNameInput> | null;
    },
    options?: CallOptions,
  ): Promise<Verification>;
  /** List the connected players, each with a key that can throw a call. */
  sessionThrowers(
    args: {
      /** The session's id. Any of its tokens may read it. (1 to 100 characters) */
      id: string;
    },
    options?: CallOptions,
  ): Promise<Array<SessionThrower>>;
  /** List the sessions opened under an admin key's name, ordered by id. */
  sessions(
    args?: {
      /** The last id that you have. If omitted, begin with the first. (1 to 100 characters) */
      after?: string | null;
      /** The maximum number of sessions. A page may end early, but is empty only at the end. (1 to 1000) */
      first?: number | null;
      /** List only the sessions that have this item. */
      metadata?: MetadataItemInput | null;
    },
    options?: CallOptions,
  ): Promise<Array<SessionListing>>;
  /** Get a session's characters and log head, with any of its tokens. */
  session(
    args: {
      /** The session's id. Any of its tokens may read it. (1 to 100 characters) */
      id: string;
    },
    options?: CallOptions,
  ): Promise<Session | null>;
  /** The character that `correctCharacter` would produce, without a session or a receipt. */
  correctedCharacter(
    args: {
      /** The character and the changes. */
      input: CharacterChangesInput;
    },
    options?: CallOptions,
  ): Promise<SessionCharacter>;
  /** Get the viewer and player tokens. Owner only; adds no entry. */
  sessionTokens(
    args: {
      /** The session's id. It needs the owner's token. (1 to 100 characters) */
      id: string;
    },
    options?: CallOptions,
  ): Promise<SessionTokens>;
  /** Pay `cost` with the caster's Power Die, after the optional arcane `skill` roll. */
  resolveCast(input: CastInput, options?: ActionOptions): Promise<Result<CastPayload>>;
  /** Roll once for each recharge interval in `minutes` of rest. A 1 steps the Power Die up. */
  recoverPower(input: RecoveryInput, options?: ActionOptions): Promise<Result<RecoveryPayload>>;
  /** Make a trait roll of Savage Worlds, with aces, the Wild Die, raises and Bennies. */
  rollTrait(input: TraitInput, options?: ActionOptions): Promise<Result<TraitPayload>>;
  /** Save against each hit with the current Usage Die. A failed save costs a step. */
  resolveHit(input: HitInput, options?: ActionOptions): Promise<Result<HitPayload>>;
  /** Resolve a hit on each target in order, from one stream of dice and under one receipt. */
  resolveAreaHit(input: AreaHitInput, options?: ActionOptions): Promise<Result<AreaHitPayload>>;
  /** Heal a combatant by rolling, by one step for each Hit Die, or in full. */
  resolveHealing(input: HealingInput, options?: ActionOptions): Promise<Result<HealingPayload>>;
  /** Resolve a scenario: a d4 of Play, the `check` or `megaspell`, and a d10 for each factor. */
  resolveScenario(input: ScenarioInput, options?: ActionOptions): Promise<Result<ScenarioPayload>>;
  /** Roll a d20 into the adventurer's `restPoints`, to take or gamble with finishRest. */
  startRest(input: StartRestInput, options?: ActionOptions): Promise<Result<StartRestPayload>>;
  /** Add the adventurer's `restPoints` to Energy and Mind, or `gamble` for double or nothing. */
  finishRest(input: FinishRestInput, options?: ActionOptions): Promise<Result<FinishRestPayload>>;
  /** Roll 2d10 for an incapacitated adventurer. A double wakes them. */
  wakeUp(input: WakeUpInput, options?: ActionOptions): Promise<Result<WakeUpPayload>>;
  /** Sleep the night: fill the adventurer's pools and reset the other fields. Rolls no dice. */
  restOvernight(input: OvernightInput, options?: ActionOptions): Promise<Result<OvernightPayload>>;
  /** Roll a supply's die for each use, until it is spent. A 1 or 2 steps it down. */
  useSupply(input: UseSupplyInput, options?: ActionOptions): Promise<Result<SupplyPayload>>;
  /** Roll a formula in dice notation. Invalid or ambiguous notation is `INVALID_INPUT`. */
  rollDice(input: RollInput, options?: ActionOptions): Promise<Result<RollPayload>>;
  /** Add a roll or a number, which may be negative, to one value of a sheet. */
  adjustSheet(input: AdjustmentInput, options?: ActionOptions): Promise<Result<AdjustmentPayload>>;
}

/** The methods of a session that come from the schema. */
export interface SessionCalls {
  /** The exact odds of a cast: the die afterwards, success, and how many such casts are left. */
  castOdds(input: CastInput, options?: CallOptions): Promise<CastOdds>;
  /** The exact odds of each die after a rest, and the mean time until the die is full. */
  recoveryOdds(input: RecoveryInput, options?: CallOptions): Promise<RecoveryOdds>;
  /** The exact odds of a success, a raise and a critical failure, and the mean Bennies spent. */
  traitOdds(input: TraitInput, options?: CallOptions): Promise<TraitOdds>;
  /** The exact odds of each number of wounds and of falling, and the mean hits to fall. */
  hitOdds(input: HitInput, options?: CallOptions): Promise<HitOdds>;
  /** The exact odds of an area attack, for each of its targets. */
  areaHitOdds(input: AreaHitInput, options?: CallOptions): Promise<AreaHitOdds>;
  /** The exact odds of each number of steps that healing restores. */
  healingOdds(input: HealingInput, options?: CallOptions): Promise<HealingOdds>;
  /** The exact odds of success, collapse and incapacity, and the lead's mean costs. */
  scenarioOdds(input: ScenarioInput, options?: CallOptions): Promise<ScenarioOdds>;
  /** The mean points that a rest restores with and without a gamble, with pools capped at 100. */
  restOdds(input: FinishRestInput, options?: CallOptions): Promise<RestOdds>;
  /** The exact chance of waking at this attempt, and before the attempts run out. */
  wakeOdds(input: WakeUpInput, options?: CallOptions): Promise<WakeOdds>;
  /** The exact odds of each die after using a supply, and the mean number of uses left in it. */
  supplyOdds(input: UseSupplyInput, options?: CallOptions): Promise<SupplyOdds>;
  /** Return the exact probability of every total of a roll, and the mean total. Dice with no highest total are an `INVALID_INPUT` error, and a formula that is too costly to compute is `LIMIT_EXCEEDED`. */
  rollOdds(input: RollInput, options?: CallOptions): Promise<RollOdds>;
  /** The exact chance of each value that a change to a sheet may leave. */
  adjustmentOdds(input: AdjustmentInput, options?: CallOptions): Promise<AdjustmentOdds>;
  /** The exact odds of each field of the outcome of `startRest`. */
  startRestOdds(input: StartRestInput, options?: CallOptions): Promise<DerivedOdds>;
  /** The exact odds of each field of the outcome of `restOvernight`. */
  restOvernightOdds(input: OvernightInput, options?: CallOptions): Promise<DerivedOdds>;
  /** Pay `cost` with the caster's Power Die, after the optional arcane `skill` roll. */
  resolveCast(input: CastInput, options: CallingOptions): Promise<Called>;
  /** Pay `cost` with the caster's Power Die, after the optional arcane `skill` roll. */
  resolveCast(input: CastInput, options?: SessionActionOptions): Promise<Sealable<CastPayload>>;
  /** Roll once for each recharge interval in `minutes` of rest. A 1 steps the Power Die up. */
  recoverPower(input: RecoveryInput, options: CallingOptions): Promise<Called>;
  /** Roll once for each recharge interval in `minutes` of rest. A 1 steps the Power Die up. */
  recoverPower(
    input: RecoveryInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<RecoveryPayload>>;
  /** Make a trait roll of Savage Worlds, with aces, the Wild Die, raises and Bennies. */
  rollTrait(input: TraitInput, options: CallingOptions): Promise<Called>;
  /** Make a trait roll of Savage Worlds, with aces, the Wild Die, raises and Bennies. */
  rollTrait(input: TraitInput, options?: SessionActionOptions): Promise<Sealable<TraitPayload>>;
  /** Save against each hit with the current Usage Die. A failed save costs a step. */
  resolveHit(input: HitInput, options: CallingOptions): Promise<Called>;
  /** Save against each hit with the current Usage Die. A failed save costs a step. */
  resolveHit(input: HitInput, options?: SessionActionOptions): Promise<Sealable<HitPayload>>;
  /** Resolve a hit on each target in order, from one stream of dice and under one receipt. */
  resolveAreaHit(input: AreaHitInput, options: CallingOptions): Promise<Called>;
  /** Resolve a hit on each target in order, from one stream of dice and under one receipt. */
  resolveAreaHit(
    input: AreaHitInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<AreaHitPayload>>;
  /** Heal a combatant by rolling, by one step for each Hit Die, or in full. */
  resolveHealing(input: HealingInput, options: CallingOptions): Promise<Called>;
  /** Heal a combatant by rolling, by one step for each Hit Die, or in full. */
  resolveHealing(
    input: HealingInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<HealingPayload>>;
  /** Resolve a scenario: a d4 of Play, the `check` or `megaspell`, and a d10 for each factor. */
  resolveScenario(input: ScenarioInput, options: CallingOptions): Promise<Called>;
  /** Resolve a scenario: a d4 of Play, the `check` or `megaspell`, and a d10 for each factor. */
  resolveScenario(
    input: ScenarioInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<ScenarioPayload>>;
  /** Roll a d20 into the adventurer's `restPoints`, to take or gamble with finishRest. */
  startRest(input: StartRestInput, options: CallingOptions): Promise<Called>;
  /** Roll a d20 into the adventurer's `restPoints`, to take or gamble with finishRest. */
  startRest(
    input: StartRestInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<StartRestPayload>>;
  /** Add the adventurer's `restPoints` to Energy and Mind, or `gamble` for double or nothing. */
  finishRest(input: FinishRestInput, options: CallingOptions): Promise<Called>;
  /** Add the adventurer's `restPoints` to Energy and Mind, or `gamble` for double or nothing. */
  finishRest(
    input: FinishRestInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<FinishRestPayload>>;
  /** Roll 2d10 for an incapacitated adventurer. A double wakes them. */
  wakeUp(input: WakeUpInput, options: CallingOptions): Promise<Called>;
  /** Roll 2d10 for an incapacitated adventurer. A double wakes them. */
  wakeUp(input: WakeUpInput, options?: SessionActionOptions): Promise<Sealable<WakeUpPayload>>;
  /** Sleep the night: fill the adventurer's pools and reset the other fields. Rolls no dice. */
  restOvernight(input: OvernightInput, options: CallingOptions): Promise<Called>;
  /** Sleep the night: fill the adventurer's pools and reset the other fields. Rolls no dice. */
  restOvernight(
    input: OvernightInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<OvernightPayload>>;
  /** Roll a supply's die for each use, until it is spent. A 1 or 2 steps it down. */
  useSupply(input: UseSupplyInput, options: CallingOptions): Promise<Called>;
  /** Roll a supply's die for each use, until it is spent. A 1 or 2 steps it down. */
  useSupply(
    input: UseSupplyInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<SupplyPayload>>;
  /** Roll a formula in dice notation. Invalid or ambiguous notation is `INVALID_INPUT`. */
  rollDice(input: RollInput, options: CallingOptions): Promise<Called>;
  /** Roll a formula in dice notation. Invalid or ambiguous notation is `INVALID_INPUT`. */
  rollDice(input: RollInput, options?: SessionActionOptions): Promise<Sealable<RollPayload>>;
  /** Add a roll or a number, which may be negative, to one value of a sheet. */
  adjustSheet(input: AdjustmentInput, options: CallingOptions): Promise<Called>;
  /** Add a roll or a number, which may be negative, to one value of a sheet. */
  adjustSheet(
    input: AdjustmentInput,
    options?: SessionActionOptions,
  ): Promise<Sealable<AdjustmentPayload>>;
  /** Add a character to a session, or replace the one with this id. */
  setCharacter(
    input: SessionCharacterInput,
    options?: EntryOptions,
  ): Promise<Result<CharacterPayload>>;
  /** Change or add the given fields of a character, keep the state valid, and log the reason. */
  correctCharacter(
    input: CorrectionInput,
    options?: EntryOptions,
  ): Promise<Result<CharacterPayload>>;
  /** Remove a character from a session. */
  removeCharacter(input: RemovalInput, options?: EntryOptions): Promise<Result<RemovalPayload>>;
  /** Create a token for a player, limited to the characters and actions listed. */
  invitePlayer(input: InvitationInput, options?: EntryOptions): Promise<Result<InvitationPayload>>;
  /** Revoke a player's token, and end its subscriptions. */
  revokePlayer(input: RevocationInput, options?: EntryOptions): Promise<Result<RevocationPayload>>;
  /** Disclose sealed entries to every reader, so that each can verify them. */
  revealEntries(input: RevealInput, options?: EntryOptions): Promise<Result<RevealPayload>>;
  /** Undo an action, or a character's correction, replacement or removal. It stays in the log. */
  revertEntry(input: RevertInput, options?: EntryOptions): Promise<Result<RevertPayload>>;
  /** Close a session permanently. Its log can still be read and exported. */
  closeSession(input?: ClosingInput, options?: EntryOptions): Promise<Result<ClosingPayload>>;
  /** Add a key of your own, to sign your rolls and to throw the game master's. */
  registerKey(input: KeyInput, options?: EntryOptions): Promise<Result<KeyPayload>>;
  /** End a call without its roll. Verifying the log reports this. */
  cancelCall(
    input: CancellationInput,
    options?: EntryOptions,
  ): Promise<Result<CancellationPayload>>;
  /** Set the order of turns, or end them. */
  setTurns(input: TurnsInput, options?: EntryOptions): Promise<Result<TurnsPayload>>;
  /** Advance to the next character. For the owner, or the current character's player. */
  endTurn(input?: EndTurnInput, options?: EntryOptions): Promise<Result<EndTurnPayload>>;
  /** Add a note to the log. A secret one commits to its text, to be revealed later. */
  addNote(input: NoteInput, options?: SecretOptions): Promise<Result<NotePayload>>;
  /** Load a session's own house rules, such as a class table. With none, the server's apply. */
  setHouseRules(
    input?: HouseRulesInput,
    options?: EntryOptions,
  ): Promise<Result<HouseRulesPayload>>;
  /** Replace the viewers' token, or the owner's and with it every token of the session. */
  rotateToken(input: RotationInput, options?: EntryOptions): Promise<Result<RotationPayload>>;
}
