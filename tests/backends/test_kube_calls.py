import pytest
from kubernetes.client import ApiException, Configuration

from roadworks.errors import RoadworksError
from roadworks.kube_calls import plain_errors


@pytest.mark.parametrize(
    ("status", "exit_status"), [(403, 2), (404, 2), (422, 2), (401, 1), (429, 1), (503, 1)]
)
def test_only_a_refusal_that_may_pass_is_tried_again(status, exit_status):
    said = f"Kubernetes answered {status}: No"
    with pytest.raises(RoadworksError, match=said) as raised, plain_errors(Configuration()):
        raise ApiException(status, "No")
    assert raised.value.exit_status == exit_status
