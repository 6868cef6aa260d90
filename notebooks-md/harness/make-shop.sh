#!/bin/sh
# Makes the tutorial's repository, with ten tasks, in a new folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir "$1"
cd "$1"

mkdir settings docs
printf '%s\n' 'port = 8080' 'workers = 2' 'timeout = 30' 'log = info' > settings/server.conf
printf '%s\n' 'currency = USD' 'tax = 19' 'shipping = 5' > settings/shop.conf
printf '%s\n' 'We recieve orders daily.' 'Refunds are seperate.' 'We reply untill six.' > docs/help.txt
echo 'cat settings/*.conf > app.conf' > generate.sh
sh generate.sh
echo 'Keep changes small.' > AGENTS.md
echo 'command = "sh agent.sh"' > harness.toml
cp "$here/agent.sh" .
git init -q
git add -A
git -c user.name=shop -c user.email=shop@localhost -c commit.gpgsign=false commit -qm 'Open the shop'

# task NAME OLD NEW EDITED CHECKED: the edit belongs in one file, and must show in another.
task() {
    folder=evals/shop/tasks/$1
    mkdir -p "$folder/tests"
    echo "Replace \"$2\" with \"$3\"." > "$folder/instruction.md"
    printf 'tags = ["area:%s"]\nstart.commit = "%s"\nverifier.command = "sh check.sh"\n' \
        "${4%/*}" "$(git rev-parse HEAD)" > "$folder/task.toml"
    echo "grep -q '$3' $4 && grep -q '$3' $5" > "$folder/tests/check.sh"
    edited=$(sed "s/$2/$3/" "$4")
    echo "$edited" > "$4"
    sh generate.sh
    git diff --no-ext-diff --no-color --src-prefix=a/ --dst-prefix=b/ > "$folder/reference.patch"
    git checkout -q .
}
task port 'port = 8080' 'port = 9090' settings/server.conf app.conf
task workers 'workers = 2' 'workers = 8' settings/server.conf app.conf
task timeout 'timeout = 30' 'timeout = 45' settings/server.conf app.conf
task log 'log = info' 'log = debug' settings/server.conf app.conf
task currency 'currency = USD' 'currency = EUR' settings/shop.conf app.conf
task tax 'tax = 19' 'tax = 21' settings/shop.conf app.conf
task shipping 'shipping = 5' 'shipping = 7' settings/shop.conf app.conf
task receive recieve receive docs/help.txt docs/help.txt
task separate seperate separate docs/help.txt docs/help.txt
task until 'untill six' 'until six' docs/help.txt docs/help.txt
