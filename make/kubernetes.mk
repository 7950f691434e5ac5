# The image, the CRDs and Kubernetes. See docs/kubernetes.md and docs/development.md.

DEV_IMAGE := streamcluster:dev
IMAGE ?= $(DEV_IMAGE)
PLATFORMS ?= linux/amd64,linux/arm64
TESTBED := e2e/k8s-testbed
# Each is passed on to the Dockerfile if it is set.
BUILD_ARGS = $(foreach name,BASE_IMAGE BUILD_IMAGE PIP_INDEX_URL,$(if $($(name)),--build-arg '$(name)=$($(name))'))
CONTEXT := .cache/image
WHEELS := .cache/wheels

.PHONY: crds image-context image push testbed-image kind e2e e2e-all e2e-day-two

crds: install
	$(BIN)/python -m streamcluster_operator.resources.crds

# Only files that git tracks, as they now stand, so that nothing built here gets in.
image-context:
	rm -rf $(CONTEXT) && mkdir -p $(CONTEXT)
	git ls-files -z >$(CONTEXT).files
	tar --null --files-from $(CONTEXT).files --create --file $(CONTEXT).tar
	tar --extract --file $(CONTEXT).tar --directory $(CONTEXT)

# For this machine's architecture, into the local Docker.
image: image-context
	docker build $(BUILD_ARGS) --tag '$(IMAGE)' $(CONTEXT)

push: image-context
	@test '$(IMAGE)' != '$(DEV_IMAGE)' || { echo 'name your registry: make push IMAGE=REGISTRY/streamcluster:TAG' >&2; exit 1; }
	docker buildx build $(BUILD_ARGS) --platform '$(PLATFORMS)' --tag '$(IMAGE)' --push $(CONTEXT)

# The testbed says nothing about speed, so its kernels are not optimized.
# It builds with no network, so it is given wheels for its Debian 12 and Python 3.11.
$(WHEELS)/.fetched: requirements.lock
	$(PYTHON) -m venv --clear .cache/pip
	.cache/pip/bin/pip download --quiet --no-deps --python-version 3.11 \
		--dest $(WHEELS) --requirement requirements.lock
	touch $@

testbed-image: image-context $(WHEELS)/.fetched
	$(TESTBED) install
	$(TESTBED) build $(DEV_IMAGE) $(CONTEXT) --volume '$(abspath $(WHEELS)):/wheels:ro' \
		--build-arg PIP_NO_INDEX=1 --build-arg PIP_FIND_LINKS=/wheels --build-arg KERNEL_OPTIMIZATION=0

kind:
	e2e/kind-demo

e2e: install
	e2e/run e2e --ignore e2e/extended --ignore e2e/day_two

e2e-all: install
	e2e/run e2e --ignore e2e/day_two

# Needs the testbed. For example: make e2e-day-two ARGS="-k drains"
e2e-day-two: install
	e2e/day_two/run $(ARGS)
