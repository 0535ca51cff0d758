PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed

.PHONY: setup demo test test-slow bench bench-gpu tables tables-toy

setup: $(READY)

# pip would compile the bytecode on one core.
$(READY): requirements.txt pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --no-compile -r requirements.txt
	$(BIN)/pip install --quiet --no-deps -e .
	$(BIN)/python -W ignore -m compileall -qq -j 0 .venv/lib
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

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)
	$(if $(ARGS),,$(BIN)/python -m benchmarks.interfaces)

# On the Python that is already there: it installs nothing.
bench-gpu: PYTHON = python3
bench-gpu:
	$(PYTHON) -m benchmarks --device cuda $(ARGS)

tables: $(READY)
	$(BIN)/python run.py -m experiment=all $(ARGS)

tables-toy: $(READY)
	$(BIN)/python run.py -m experiment=all benchmark=toy output_dir=outputs/toy seed=0 \
		benchmark.train_per_class=8 benchmark.test_per_class=2 data.num_points=32 model.nodes=8 method.queries=32 backbone.pretrained=null \
		trainer.max_epochs=1 trainer.limit_train_batches=1 trainer.enable_progress_bar=false $(ARGS)
