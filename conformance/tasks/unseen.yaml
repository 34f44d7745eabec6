# Model-written. Whoever tunes an agent leaves its transcripts of these unread.

- name: write-script
  prompt: Create count.py, which prints the numbers 1 to 5, one per line.
  files:
    README.md: |
      # Scripts
  judge: test "$(python3 count.py)" = "$(seq 5)"
  solution: echo 'print(*range(1, 6), sep=chr(10))' > count.py

- name: fix-boundary
  prompt: is_adult(18) in people.py should be True, but it is False. Fix it.
  files:
    people.py: |
      def is_adult(age):
          return age > 18
  judge: python3 -c 'from people import *; assert is_adult(18) and is_adult(40) and not is_adult(17)'
  solution: sed -i.old 's/>/>=/' people.py

- name: turn-off-debug
  prompt: Turn debug off in settings.ini.
  files:
    settings.ini: |
      [app]
      debug = true
      cache = true
  judge: |
    python3 -c 'import configparser
    ini = configparser.ConfigParser()
    ini.read("settings.ini")
    assert ini["app"].getboolean("debug") is False and ini["app"].getboolean("cache")'
  solution: sed -i.old '/debug/s/true/false/' settings.ini

- name: add-requirement
  prompt: Add requests to requirements.txt.
  files:
    requirements.txt: |
      flask==3.0.2
      jinja2==3.1.4
  judge: |
    grep -q '^requests' requirements.txt
    grep -qx flask==3.0.2 requirements.txt
    grep -qx jinja2==3.1.4 requirements.txt
  solution: echo requests >> requirements.txt

- name: look-up-email
  prompt: Find Grace's email address in team.csv and save it in email.txt.
  files:
    team.csv: |
      name,email
      Alan,turing@example.org
      Grace,ghopper@example.org
  judge: |
    grep -qF ghopper@example.org email.txt
    test -z "$(grep turing email.txt)"
  solution: echo ghopper@example.org > email.txt

- name: make-executable
  prompt: Running ./hello.sh gives "Permission denied". Make it executable.
  files:
    hello.sh: |
      #!/bin/sh
      echo hello
  judge: test "$(./hello.sh)" = hello
  solution: chmod +x hello.sh

- name: rename-constant
  prompt: Rename the constant MAX to MAX_USERS in limits.py and app.py.
  files:
    limits.py: |
      MAX = 50
    app.py: |
      import limits

      print(limits.MAX)
  judge: |
    python3 -c 'from limits import *; assert MAX_USERS == 50 and "MAX" not in dir()'
    test "$(python3 app.py)" = 50
  solution: sed -i.old s/MAX/MAX_USERS/ limits.py app.py

- name: remove-print
  prompt: Remove the debugging print from cart.py.
  files:
    cart.py: |
      def total(prices):
          print("DEBUG", prices)
          return sum(prices)
  judge: test "$(python3 -c 'import cart; print(cart.total([2, 3]))')" = 5
  solution: sed -i.old /DEBUG/d cart.py

- name: delete-backups
  prompt: Delete the .bak files in this project.
  files:
    main.c: |
      int main(void) { return 0; }
    main.c.bak: |
      int main() {}
    lib/util.c.bak: |
      int util;
  judge: |
    test -f main.c
    test -z "$(find . -name '*.bak')"
  solution: rm main.c.bak lib/util.c.bak

- name: fix-crash
  prompt: python3 circle.py crashes. Fix it.
  files:
    circle.py: |
      radius = 2
      print(round(math.pi * radius**2, 2))
  judge: test "$(python3 circle.py)" = 12.57
  solution: printf 'import math\n\n%s\n' "$(cat circle.py)" > circle.py
