name: rollout
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Genesis compiles its kernels here, which takes about two minutes unless they are kept.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/quadrants
          key: kernels-${{ runner.arch }}-${{ hashFiles('requirements.txt', 'eval_suites/rollout.lock') }}
          restore-keys: kernels-${{ runner.arch }}-
      - name: Install a software renderer, and the project
        run: |
          sudo apt-get update
          sudo apt-get install -y libegl1 libegl-mesa0 libgl1-mesa-dri libgl1 libopengl0 libxrender1
          pip install -r requirements.txt
      - run: pytest eval_suites/ --rollout-out results --junitxml results/junit.xml
      - if: ${{ !cancelled() }}
        run: cat results/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: rollout
          path: results
