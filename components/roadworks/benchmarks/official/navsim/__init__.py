"""NAVSIM: one plan for each scene, scored by the devkit."""
