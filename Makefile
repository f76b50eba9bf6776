PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
READY := .venv/.installed
DEMO := runs/demo

.PHONY: demo test lint gpu

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

# Pretrain on synthetic tags, fine-tune on synthetic players, and name the player of a piece that neither heard.
demo: $(READY)
	$(BIN)/python train.py model=musicnn data=demo_tags training.epochs=4 training.learning_rate=1e-3 --out $(DEMO)/pretrained
	$(BIN)/python finetune.py model=musicnn pretrained=$(DEMO)/pretrained/model.ckpt data=demo data.path=$(DEMO)/audio \
		training.tune=head split.folds=5 --out $(DEMO)/finetuned
	$(BIN)/violinid identify $(DEMO)/finetuned/model.ckpt $(DEMO)/audio/unseen

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

# On synthetic data: name the card, then run the device tests and the networks' benchmark on it.
gpu: $(READY)
	$(BIN)/python -c "from violinid.core.hardware import device_name, pick_device; print(device_name(pick_device('gpu')))"
	$(BIN)/python -m pytest tests/core/test_devices.py
	$(BIN)/python benchmarks/speed.py networks --only musicnn fcn short_chunk_cnn harmonic_cnn

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy
