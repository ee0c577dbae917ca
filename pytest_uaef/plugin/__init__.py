"""The pytest plugin. Only `entry` loads at start-up, so this file imports none of the rest."""
