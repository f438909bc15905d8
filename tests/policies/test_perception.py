import math

import networks
import numpy as np
import pytest
import torch
from torch.nn import functional

from roadworks.errors import UsageError
from roadworks.policies.transfuser.centernet import BoxHead, heat_targets
from roadworks.policies.transfuser.config import BackboneConfig
from roadworks.policies.transfuser.semantics import SemanticHead
from roadworks.scene.classes import PixelClass

NO, YES = torch.zeros(4, dtype=torch.bool), torch.ones(4, dtype=torch.bool)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_full_model_has_the_published_size():
    full = networks.network("profile=full")

    def millions(module):
        return sum(weight.numel() for weight in module.parameters()) / 1e6

    assert 66 < millions(full) < 70
    parts = full.encoder.image, full.encoder.bev, full.encoder.fusions
    assert list(map(millions, parts)) == pytest.approx([21.28, 21.28, 9.32], abs=0.02)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.encoder.backbone.name=resnet19", "timm cannot build the backbone resnet19"),
        ("model.encoder.fusion_blocks=[1,1]", "does not give 2 feature maps"),
        ("model.encoder.fusion_heads=5", "must divide the stage width"),
    ],
)
def test_an_encoder_that_cannot_be_built_says_why(override, message):
    with pytest.raises(UsageError, match=message):
        networks.network(override)


@pytest.mark.parametrize(
    "name",
    [
        "test_resnet",
        "test_convnext",
        "test_efficientnet",
        "test_vit",
        "regnety_002",
        "vit_tiny_patch16_dinov3_qkvb",
        "swin_tiny_patch4_window7_224",
    ],
)
def test_any_timm_backbone_feeds_the_planner(batch, name):
    def with_backbone(model):
        backbone = BackboneConfig(name=name, pretrained=False, options={})
        return model.model_copy(
            update={"encoder": model.encoder.model_copy(update={"backbone": backbone})}
        )

    network = networks.shaken(networks.network(model=with_backbone))
    network.losses(batch)["waypoints"].backward()
    assert any(
        weight.grad is not None and weight.grad.any()
        for weight in network.encoder.image.parameters()
    )


def test_learned_tokens_can_take_the_place_of_the_second_backbone(batch):
    encoder = networks.network("model.encoder.bev_backbone=null").encoder
    tokens = encoder(batch.inputs.image)
    assert tokens.shape == (4, 4 * 6 + 4, 48)
    assert torch.autograd.grad(tokens.square().mean(), encoder.grid)[0].all()


@pytest.mark.parametrize("training", [False, True])
def test_running_the_grid_once_equals_running_it_for_each_sample(batch, training):
    encoder = networks.network("model.encoder.dropout=0").encoder.train(training).double()
    weight = next(encoder.bev.parameters())

    def outcome():
        tokens = encoder(batch.inputs.image)
        return tokens, torch.autograd.grad(tokens.square().mean(), weight)

    once = outcome()
    encoder.grid = encoder.grid.expand(4, -1, -1, -1)
    torch.testing.assert_close(once, outcome())


@pytest.mark.parametrize("camera", [True, False])
def test_the_image_matters_unless_the_camera_is_off(batch, camera):
    encoder = networks.network(f"model.encoder.camera={camera}").encoder.eval()
    image = batch.inputs.image
    assert torch.equal(encoder(image), encoder(255 - image)) != camera


@pytest.mark.parametrize(
    ("label", "has_map", "has_boxes", "allowed"),
    [
        ("BACKGROUND", YES, YES, "BACKGROUND"),
        ("VEHICLE", YES, YES, "VEHICLE"),
        ("BACKGROUND", NO, YES, "BACKGROUND ROAD WALKWAY CENTRELINE"),
        ("VEHICLE", NO, YES, "VEHICLE"),
        ("BACKGROUND", YES, NO, "BACKGROUND STATIC VEHICLE PEDESTRIAN"),
        ("ROAD", YES, NO, "ROAD STATIC VEHICLE PEDESTRIAN"),
    ],
)
def test_a_pixel_may_be_what_missing_labels_would_paint(batch, label, has_map, has_boxes, allowed):
    head, features = SemanticHead(3, (2, 2)), 5 * torch.randn(4, 3, 2, 2)
    labels = torch.full((4, 2, 2), PixelClass[label], dtype=torch.uint8)
    batch = batch._replace(semantics=labels, has_map=has_map, has_boxes=has_boxes)

    logits, rows = head(features), [PixelClass[name].value for name in allowed.split()]
    expected = (logits.logsumexp(dim=1) - logits[:, rows].logsumexp(dim=1)).mean()
    torch.testing.assert_close(head.loss(features, batch), expected)


def test_samples_without_labels_give_no_gradient_and_leave_the_mean(batch):
    network = networks.network().eval()
    labelled = torch.tensor([True, False, True, False])
    bev = torch.randn(4, 28, network.encoder.width, requires_grad=True)
    losses = network.perception_losses(bev, batch._replace(has_map=labelled, has_boxes=labelled))
    sum(losses.values()).backward()

    assert bev.grad.flatten(1).any(dim=1).tolist() == labelled.tolist()
    only = batch.map(lambda rows: rows[labelled])._replace(inputs=batch.inputs)
    torch.testing.assert_close(losses, network.perception_losses(bev[labelled], only))
    nothing = network.perception_losses(bev, batch._replace(has_map=NO, has_boxes=NO))
    assert not any(nothing.values())


def test_padding_and_unknown_speeds_are_not_learnt(batch):
    head, features = BoxHead(4, cell_m=2, side_m=16), torch.randn(4, 4, 16, 24)
    losses = head.losses(features, batch)
    padded = functional.pad(batch.boxes, (0, 0, 0, 3), value=math.nan)
    torch.testing.assert_close(head.losses(features, batch._replace(boxes=padded)), losses)

    padded[..., 5] = math.nan
    without_speeds = head.losses(features, batch._replace(boxes=padded))
    assert losses["box_speed"] > 0
    torch.testing.assert_close(without_speeds, losses | {"box_speed": torch.tensor(0.0)})


def test_regressing_at_centres_equals_the_dense_branches():
    head, features = BoxHead(4, cell_m=1, side_m=3), torch.randn(2, 4, 6, 9)
    cells = torch.cartesian_prod(torch.arange(9), torch.arange(6)).expand(2, -1, -1)
    for name, sparse in head.regress(features, cells).items():
        dense = head.branches[name](functional.pad(features, (1, 1, 1, 1)))
        torch.testing.assert_close(sparse, dense.permute(0, 3, 2, 1).flatten(1, 2))


def cornernet_radius(length, width, overlap=0.3):
    """The least of its three cases, each the root of a quadratic."""
    both, area = length + width, length * width
    cases = [
        [1, -both, area * (1 - overlap) / (1 + overlap)],
        [4, -2 * both, area * (1 - overlap)],
        [4 * overlap, 2 * overlap * both, area * (overlap - 1)],
    ]
    return min(root for case in cases for root in np.roots(case) if root > 0)


def test_heat_targets_equal_a_plain_reference():
    cells = torch.stack([torch.randint(14, (3, 6)), torch.randint(10, (3, 6))], dim=-1)
    sizes, labels = 0.3 + 20 * torch.rand(3, 6, 2), torch.randint(4, (3, 6))
    present = torch.rand(3, 6) < 0.8

    expected = np.zeros((3, 4, 10, 14))
    for sample, box in present.nonzero().tolist():
        radius = max(1, int(cornernet_radius(*sizes[sample, box].tolist())))
        (column, row), sigma = cells[sample, box].tolist(), (2 * radius + 1) / 6
        for y, x in np.ndindex(10, 14):
            if max(abs(y - row), abs(x - column)) <= radius:
                place = sample, labels[sample, box], y, x
                height = math.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * sigma**2))
                expected[place] = max(expected[place], height)
    heat = heat_targets(cells, sizes, labels, present, (10, 14))
    assert heat.numpy() == pytest.approx(expected, abs=1e-6)


def test_a_head_that_has_learnt_boxes_decodes_them(batch):
    boxes = torch.tensor([[[3.3, -2.6, -2.0, 4.4, 1.8, 3.0, 0], [9.0, 1.4, 0.4, 0.8, 0.6, 1.0, 1]]])
    batch = batch._replace(boxes=boxes, has_boxes=YES[:1])
    head, features = BoxHead(16, cell_m=2, side_m=4), torch.randn(1, 16, 4, 6)
    optimiser = torch.optim.Adam(head.parameters())
    for lr in np.linspace(0.005, 0, 150):
        optimiser.param_groups[0]["lr"] = lr
        optimiser.zero_grad()
        sum(head.losses(features, batch).values()).backward()
        optimiser.step()

    found = head.decode(features)[0]
    found = found[found[:, 0].isfinite()]
    found[:, 2] = (found[:, 2] + math.pi) % (2 * math.pi) - math.pi
    torch.testing.assert_close(found[found[:, 0].argsort()], boxes[0], atol=0.1, rtol=0)
