"""A small, valid custom class table."""

CLASS_TABLE_CSV = """Class,Level,Step 1,Step 2
Fighter,1,d12 7+,
Fighter,2,d12 7+,d10 3+
Wood Elf,1,d6 2+,
Wood Elf,2,d20 9+,d6 2+
"""
