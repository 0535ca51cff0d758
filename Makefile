PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
OLDEST := .venv-oldest

.PHONY: setup demo test test-slow test-oldest bench bench-gpu tables tables-toy

setup: $(READY)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	touch $@

demo: $(READY)
	$(BIN)/python run.py benchmark=toy method=sug backbone=dgcnn data.num_points=512 data.batch_size=16 trainer.max_epochs=20

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist worksteal

test-slow: $(READY)
	$(BIN)/pytest -m slow

# Each direct dependency at the oldest allowed release that has a wheel for this Python. Hydra's ANTLR has none.
# The freeze keeps the dev tools, which come at current versions, from upgrading any of them.
test-oldest:
	$(PYTHON) -m venv --clear $(OLDEST)
	$(OLDEST)/bin/pip install --quiet uv
	$(OLDEST)/bin/uv pip install --python $(OLDEST) --resolution lowest-direct \
		--only-binary :all: --no-binary antlr4-python3-runtime \
		-r pyproject.toml --extra e57 --extra step --extra tensorboard
	$(OLDEST)/bin/uv pip freeze --python $(OLDEST) > $(OLDEST)/versions.txt
	$(OLDEST)/bin/uv pip install --python $(OLDEST) -c $(OLDEST)/versions.txt -e '.[dev]'
	$(OLDEST)/bin/pytest -n 2 --dist worksteal $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.interfaces)

# On the Python that is already there: it installs nothing.
bench-gpu:
	$(PYTHON) -m benchmarks --device cuda $(ARGS)

tables: $(READY)
	$(BIN)/python run.py -m experiment=all $(ARGS)

tables-toy: $(READY)
	$(BIN)/python run.py -m experiment=all benchmark=toy output_dir=outputs/toy seed=0 \
		benchmark.train_per_class=8 benchmark.test_per_class=2 data.num_points=32 model.nodes=8 backbone.pretrained=null \
		trainer.max_epochs=1 trainer.limit_train_batches=1 trainer.enable_progress_bar=false $(ARGS)
