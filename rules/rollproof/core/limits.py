"""The largest values that the rules and sessions accept."""

DICE = 1_000
"""Dice in one action."""
NUMBER = 1_000
"""Any other number in an input or in notation, from -1,000; `powerPoints` from 0."""
COST = 100
"""`cost`, `energyLossOnFailure`, `toEnergy`, from 0."""
HITS = 100
"""`hits`, healing's `hitDice`, attacks in a stat block, from 1."""
MINUTES = 10_080
"""`minutes`, from 0."""
MINUTES_BANKED = 59
"""`minutesBanked`, from 0."""
POWER_POINTS_EDGES = 20
"""`powerPointsEdges`, from 0."""
LEVEL = 20
"""`level`, from 1."""
LEVEL_BUMP = 19
"""`levelBump`, from 0."""
CON_POINTS = 2
"""`conPoints`, `maxConPoints`, from 0."""
REST_POINTS = 20
"""`restPoints`, from 0."""
WAKE_ATTEMPTS = 3
"""`wakeAttempts`, from 0."""
STEPS = 20
"""Steps in a custom track, from 1."""
CASTS = 20
"""Casts in a megaspell, from 1."""
FACTORS = 20
"""Factors of one adventurer."""
ASSISTANTS = 10
"""Assistants."""
TARGETS = 50
"""Targets of an area hit, from 1."""
BENNIES = 10
"""`bennies`, from 0."""
HIT_DICE = 100
"""Hit Dice in a stat block."""
SUPPLIES = 50
"""Supplies in a pack."""
USES = 100
"""`uses`, from 1."""
NESTING = 10
"""Depth of brackets and braces in notation and damage."""
VARIABLES = 50
"""`variables` of a roll."""
SHEET_VALUES = 200
"""Values on a sheet."""
SHEET_NUMBER = 1_000_000
"""A value on a sheet, from -1,000,000."""
CLASSES = 20
"""Classes in a custom class table."""
HOUSE_RULE_LENGTH = 30_000
"""Length of a house rule, such as a class table."""
NAME_LENGTH = 100
"""Length of names, ids and labels, from 1."""
TEXT_LENGTH = 256
"""Length of a `seed`, `requestId` or `reason`, of notation, and of a stat block."""
CHARACTERS = 200
"""Characters in a session."""
PLAYERS = 100
"""Players in a session."""
PLAYER_LIST = 50
"""Characters, or operations, in an invitation."""
REVEALS = 1_000
"""Entries in one `revealEntries`."""
REVERTIBLE = 100
"""How many entries back a revert reaches."""
KEYS = 5
"""Keys of one actor; the clients replace the least recently used one."""
CALLS = 100
"""Open calls in a session."""
ROUND = 1_000_000
"""The `round` that turns are set to, from 1."""
