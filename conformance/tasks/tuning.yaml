# Model-written. Read the transcripts of these to improve an agent. docs/eval.md has the format.

- name: ignore-logs
  prompt: Create a .gitignore that ignores all .log files and the build directory.
  files:
    main.py: |
      print("hello")
  judge: |
    git init -q .
    mkdir -p build
    git check-ignore -q app.log
    git check-ignore -q build/out.o
    test -z "$(git check-ignore main.py)"
  solution: printf '*.log\nbuild/\n' > .gitignore

- name: fix-average
  prompt: average() in stats.py returns the wrong result. Fix it.
  files:
    stats.py: |
      def average(values):
          return sum(values) / (len(values) + 1)
  judge: python3 -c 'from stats import *; assert (average([2, 4]), average([1, 2, 6])) == (3, 3)'
  solution: sed -i.old 's/ + 1//' stats.py

- name: change-port
  prompt: Change the port in config.json to 9090.
  files:
    config.json: |
      {
        "host": "localhost",
        "port": 8080,
        "workers": 4
      }
  judge: |
    python3 -c 'import json
    assert json.load(open("config.json")) == {"host": "localhost", "port": 9090, "workers": 4}'
  solution: sed -i.old s/8080/9090/ config.json

- name: add-function
  prompt: Add a function is_even(n) to utils.py.
  files:
    utils.py: |
      def double(n):
          return n * 2
  judge: python3 -c 'from utils import *; assert is_even(4) and not is_even(7) and double(3) == 6'
  solution: printf '\n\ndef is_even(n):\n    return n %% 2 == 0\n' >> utils.py

- name: copy-version
  prompt: Look up the version in pyproject.toml and write it to a new file named VERSION.
  files:
    pyproject.toml: |
      [project]
      name = "tidy"
      version = "2.7.13"
  judge: grep -qF 2.7.13 VERSION
  solution: echo 2.7.13 > VERSION

- name: run-generator
  prompt: Regenerate squares.txt by running generate.py with python3.
  files:
    generate.py: |
      with open("squares.txt", "w") as out:
          print(*(n * n for n in range(1, 6)), file=out)
    squares.txt: |
      1 4
  judge: test "$(cat squares.txt)" = '1 4 9 16 25'
  solution: python3 generate.py

- name: rename-function
  prompt: In shapes.py, rename the function calc to area.
  files:
    shapes.py: |
      def calc(width, height):
          return width * height


      def volume(width, height, depth):
          return calc(width, height) * depth
  judge: |
    python3 -c 'from shapes import *
    assert area(2, 3) == 6 and volume(2, 3, 4) == 24 and "calc" not in dir()'
  solution: sed -i.old s/calc/area/ shapes.py

- name: move-file
  prompt: Move notes.md into the docs directory.
  files:
    notes.md: |
      Ship on Friday.
    docs/index.md: |
      # Docs
  judge: |
    test ! -e notes.md
    grep -q 'Ship on Friday' docs/notes.md
    test -f docs/index.md
  solution: mv notes.md docs

- name: find-typo
  prompt: One file in this project has the typo "recieve". Find it and fix it.
  files:
    README.md: |
      # Mailer
    docs/usage.md: |
      You will recieve a reply within a day.
  judge: test "$(cat docs/usage.md)" = 'You will receive a reply within a day.'
  solution: sed -i.old s/recieve/receive/ docs/usage.md

- name: pass-the-test
  prompt: python3 test_greet.py fails. Fix greet.py so that it passes.
  files:
    greet.py: |
      def greet(name):
          return "Hello, " + nmae
    test_greet.py: |
      from greet import greet

      assert greet("Ada") == "Hello, Ada"
  judge: python3 -c 'from greet import *; assert greet("Bo") == "Hello, Bo"'
  solution: sed -i.old s/nmae/name/ greet.py
