"""The keywords that a damage string may contain, as regular expressions by category.

The attack parser rejects other words, except where `ANY_WORD` is allowed.
"""

_WORD_END = r"\b(?![-'’]\w)"


def _build_word_pattern(words: str) -> str:
    """Return a pattern for any of the space-separated `words` or its plural. `_` matches spaces."""
    return rf"(?:{'|'.join(words.split()).replace('_', ' +')})(?:e?s)?{_WORD_END}"


ATTACK = _build_word_pattern(
    """antler arm arrow attack axe battleaxe beak bite blade blast blood_drain blow bolt boulder bow
    branch breath bump butt cane claw club constrict constriction crossbow crush cutlass dagger dart
    fang feet fin fist flail foot gaze glaive gore grab greataxe greatclub greatsword halberd hammer
    handaxe harpoon head headbutt hoof hooves horn hug jaw javelin kick knife lance lash limb
    longbow longsword mace mandible maul morningstar peck pick pike pincer polearm pseudopod punch
    quarterstaff quill rake ram rapier ray rend rock scimitar scythe shortbow shortsword sickle slam
    slap sling smash spear spell spike spine spit spray squeeze staff sting stinger stomp strike
    swipe sword tail talon teeth tendril tentacle tongue touch trample trident trunk tusk warhammer
    weapon web whip whirlwind wing"""
)
TYPE = _build_word_pattern(
    """acid bludgeoning blunt burning cold crushing cut cutting damage dmg electric electrical
    electricity energy fire flame force frost heat holy hp ice lava lightning magic necrotic
    piercing poison psychic radiant shock slashing sonic steam thunder unholy venom"""
)
DETAIL = _build_word_pattern(
    """bastard battle by charge defensive gas giant great hand heavy huge hull large leg light long
    melee missile panther ranged rear sand short small snake sound stone thrown trap two-handed type
    unarmed war"""
)
"""Words that describe an attack without naming one."""
EFFECT = _build_word_pattern(
    """acid age aging attach bane bleed blind blinded blindness blistering blood_drain blood_sucking
    burn charm choking confusion constrict constriction consume_flesh curse death die disease
    dissolve drain drown energy_drain engulf entangle fear grab grapple hold hug improved_grab
    infection knock_down knockdown level_drain life_drain lodged lycanthropy mod mummy_rot nausea
    nil none paralysation paralysis paralyzation paralyze petrifaction petrification petrify poison
    prone pull push pushed rot rust rusting see_below shock sleep slow smother special stench
    strangle strength_bonus strength_drain stun suffocation swallow swallow_whole toxin trip
    turn_to_stone unconsciousness venom weakness web wither"""
)
KNOWN = f"(?:{EFFECT}|{ATTACK}|{TYPE}|{DETAIL})"

ABILITY = _build_word_pattern(
    "level str strength dex dexterity con constitution int intelligence wis wisdom cha charisma"
)
TIME = _build_word_pattern("round rnd rd turn segment second minute hour day week")
DISTANCE = _build_word_pattern("feet ft yard metre meter square")
REACH = _build_word_pattern("close near far double triple reach line cone melee ranged")

SCALE = _build_word_pattern("per each every hd level lvl")
MULTIPLE = _build_word_pattern(
    "times twice thrice half halved double doubled triple tripled two three four both"
)
CONDITION = _build_word_pattern(
    """if when while unless until on vs versus against after only save saving dc crit critical fort
    fortitude ref reflex will recharge then else instead take"""
)
DELAY = _build_word_pattern("ongoing persistent continuing later thereafter for")

_RESERVED = _build_word_pattern("and or plus x to point hp damage extra more additional")
ANY_WORD = (
    rf"(?!{_RESERVED}|{SCALE}|{MULTIPLE}|{CONDITION}|{DELAY}|{TIME})"
    rf"[^\W\d_]+(?:[-'’][^\W\d_]+)*{_WORD_END}"
)
"""Any unreserved word. Allowed only where it cannot change the dice: in the attack names and
effects of bestiary-style lines, such as "2 claw +4 (1d6 + poison)".
"""
