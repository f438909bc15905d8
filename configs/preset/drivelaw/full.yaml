# @package _global_
# The recipe's own numbers are the full ones.
