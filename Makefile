BIN := .venv/bin
READY := .venv/.ready

.PHONY: eval test lint bench demo setup

eval: $(READY)  ## Gate demo:trained against demo:early. Add options with ARGS="..."
	$(BIN)/pytest eval_suites/ $(ARGS)

test: lint  ## Everything that CI checks
	$(BIN)/pytest tests $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)  ## Time the engine beside LeRobot's evaluation loop
	$(BIN)/python -m benchmarks.run $(ARGS)

demo: $(READY)  ## Record and train demo:trained and demo:early again
	rm -rf build/demo
	$(BIN)/python -m pytest_rollout.demo.recipe build/demo

setup: $(READY)

$(READY): pyproject.toml constraints.txt scripts/setup.sh
	bash scripts/setup.sh
	touch $@
