# @package _global_
# One GPU holds the transformers of one seed.
motion: &alone {side_by_side: false, validated_at_once: 4}
detail: *alone
planning: *alone
