"""A Qwen3-VL of a few thousand random weights, with its processor, made without the hub."""

import tempfile
from functools import cache

import torch

WORDS = ["<pad>", "<unk>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
TEMPLATE = (
    "{% for part in messages[0].content %}{{ part.text if part.type == 'text' else "
    "'<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}"
)


@cache
def _folder():
    import tokenizers
    import transformers

    words = tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>")
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer(words),
        pad_token="<pad>",
        extra_special_tokens=WORDS[2:],
    )
    pixels = {"size": {"shortest_edge": 32 * 32, "longest_edge": 128 * 64}, "patch_size": 16}
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(**pixels),
        tokenizer,
        transformers.Qwen3VLVideoProcessor(),
        chat_template=TEMPLATE,
    )
    sizes = {"hidden_size": 16, "intermediate_size": 16}
    config = transformers.Qwen3VLConfig(
        text_config=sizes
        | {"vocab_size": len(WORDS), "num_hidden_layers": 2, "head_dim": 16}
        | {"num_attention_heads": 1, "num_key_value_heads": 1, "initializer_range": 0.2}
        | {"rope_parameters": {"rope_type": "default", "mrope_section": [4, 2, 2]}},
        vision_config=sizes
        | {"depth": 1, "num_heads": 1, "out_hidden_size": 16, "deepstack_visual_indexes": [0]}
        | {"num_position_embeddings": 16},
        vision_start_token_id=2,
        vision_end_token_id=3,
        image_token_id=4,
        video_token_id=5,
    )
    folder = tempfile.TemporaryDirectory()
    torch.manual_seed(0)
    transformers.Qwen3VLForConditionalGeneration(config).save_pretrained(folder.name)
    processor.save_pretrained(folder.name)
    return folder


def tiny():
    """The overrides that make it Pilot's backbone."""
    vlm = f"name:'{_folder().name}',layer:2,dtype:float32"
    return "model.backbone=vlm", f"model.vlm={{{vlm}}}"
