PYTHON ?= python3
BIN := .venv/bin

BUILDER ?= $(shell command -v docker || command -v podman || command -v buildah)
IMAGE ?= roadworks
TAG ?= $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)

.PHONY: install demo lint test constraints images test-cluster

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/roadworks run

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

constraints:
	(head -n 1 constraints.txt; $(BIN)/pip freeze --exclude-editable) > constraints.new
	mv constraints.new constraints.txt

images: image-cpu image-cuda image-mlflow

image-%:
	$(or $(BUILDER),$(error Building images needs docker, podman or buildah)) build \
		--file images/Dockerfile --target $* --tag $(IMAGE)-$*:$(TAG) \
		$(if $(BASE),--build-arg BASE=$(BASE)) $(IMAGE_FLAGS) $(BUILD_FLAGS) .

image-%: export BUILDAH_LAYERS = true
image-cpu: IMAGE_FLAGS = $(if $(CPU_TORCH_INDEX),--build-arg TORCH_INDEX=$(CPU_TORCH_INDEX))

test-cluster: install
	cluster_tests/run.sh $(PYTEST_FLAGS)
