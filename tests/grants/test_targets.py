"""The grant `read-target`, for hosts, clusters, containers and databases."""

import json

import pytest

from allowminer.grants.approver import Approver
from allowminer.grants.grant import parse_grant
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Refusal
from allowminer.workspace import Workspace
from tests.hook.fixtures import split_commands

PASSWORD = "hunter" + "2hunter2"


@pytest.fixture
def get_targets(tree, monkeypatch):
    """A function that returns the targets that a command requires, or None if it is refused."""
    for name in ("KUBECONFIG", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "PGHOST"):
        monkeypatch.delenv(name, raising=False)
    (tree / "deploy").mkdir()
    (tree / "deploy/compose.yml").touch()

    def get_targets(command):
        approver = Workspace(str(tree), check_filesystem=True).approver
        requirements = approver.compute_requirements(command, str(tree))
        if isinstance(requirements, Refusal):
            return None
        return sorted({each.subject for each in requirements if each.kind == "read-target"})

    return get_targets


COMMANDS_BY_TARGET = {
    "ssh:web1": r"""
        ssh web1 uptime
        timeout 20 ssh -o ConnectTimeout=5 -o BatchMode=yes -i ~/.ssh/id_ed25519 web1 df | tail -3
        ssh web1 'cd /opt/shop && git log --oneline -1; git status -s; git branch --show-current'
        ssh web1 'ls -la /etc /srv/*; free -h; ps aux | grep -i puma | head -5' </dev/null 2>&1
        ssh web1 'tail -n 50 /var/log/nginx/*.log; grep -iE "warn|error" log/app.log | tail -20'
        ssh web1 'grep -c API_KEY .env; grep -rl shop /etc; cat /etc/os-release'
        ssh web1 'sudo journalctl -u shop -n 50 --no-pager; systemctl status shop'
        ssh web1 'docker ps --format "{{.Names}}"; sudo -n docker logs --since 5m api 2>&1 | wc -l'
        ssh web1 'docker compose -f compose.prod.yml ps; docker exec api ls /srv'
        ssh web1 "docker exec db psql -U shop -c 'select count(*) from users'"
        ssh web1 "sudo -u postgres psql -h localhost shop -c '\dt'"
        ssh web1 "sqlite3 /srv/shop.db 'select id, title from pages'"
        ssh web1 'squeue --me; nvidia-smi; tail slurm-12.out'
        ssh web1 'curl -s localhost:3000/health'
        ssh web1 'kubectl get pods -A'
        ssh web1 bash -s <<'EOF'⏎set -e⏎cd /opt⏎for d in a b; do du -sh $d; done⏎EOF
        ssh web1 docker exec -i db psql <<'EOF'⏎select 1;⏎EOF
    """,
    "ssh:dev@web1": "ssh dev@web1 ls\nssh -l dev web1 ls\nssh -o User=dev web1 ls",
    "ssh:web1 port=2222": "ssh -p 2222 web1 ls\nssh web1 -p2222 ls\nssh -oPort=2222 web1 ls",
    "ssh:web1 client=tailscale": "tailscale ssh web1 'systemctl --user status shop'",
    "ssh:web1 jump=gate": "ssh -J gate web1 ls",
    "ssh:web1 hostname=10.0.0.9": "ssh -o HostName=10.0.0.9 web1 ls",
    "container:db": r"""
        docker exec db ls /var/lib
        docker exec -u postgres db psql -d shop -c '\dt' -c '\d "Order"'
        docker compose exec -T db sh -c 'psql -U "$POSTGRES_USER" -tAc "select 1" | head'
        cd src && docker-compose exec db mysql -uroot -pPASSWORD -e 'show tables; select 1\G'
        docker exec -i -e PGPASSWORD=PASSWORD db psql <<'EOF'⏎\timing on⏎select 1; -- one⏎EOF
        docker inspect -f '{{.State.Health.Status}}' db
        docker exec db redis-cli dbsize
    """,
    "container:db directory=deploy": "cd deploy && docker compose exec db psql -l",
    "container:db file=prod.yml project=x": "docker compose -f prod.yml -p x exec db psql -l",
    "container:db host=ssh://prod": "docker -H ssh://prod exec db ls",
    "container:db DOCKER_HOST=ssh://prod": "DOCKER_HOST=ssh://prod docker exec db ls",
    "container:db client=podman": "podman exec db ls",
    "kubectl:stage": """
        kubectl --context stage -n shop exec deploy/api -c app -- ls /srv
        oc exec -it db-0 --context=stage -- psql -c 'select now()'
    """,
    "kubectl:stage kubeconfig=/etc/k3s.yaml": (
        "kubectl --kubeconfig /etc/k3s.yaml --context stage get pods -o wide"
    ),
    "db:shop": """
        psql shop -c 'select id, email, created_at from users order by 1 limit 5'
        PGDATABASE=shop psql -Atc 'select count(*), max(created_at) from api_keys'
        psql -d shop -c 'select * from information_schema.columns' > /dev/null
    """,
    "db:shop host=db1 port=5433 user=dev": """
        PGPASSWORD=PASSWORD psql -h db1 -p 5433 -U dev shop -c 'select 1'
        PGHOST=db1 psql --port=5433 -U dev shop -c 'select 1'
        psql postgres://dev:PASSWORD@db1:5433/shop -c 'select 1'
    """,
    "db:shop client=mysql user=root": "mysql -u root -pPASSWORD shop -e 'describe users'",
}

REFUSED_COMMANDS = r"""
    ssh web1
    ssh web1 bash
    ssh web1 'rm -rf /tmp/x'
    ssh web1 ls '; reboot'
    ssh web1 'ls > list.txt'
    ssh web1 '{ ls; } > list.txt'
    ssh web1 'ls | tee list.txt'
    ssh web1 'sed -i s/a/b/ app.log'
    ssh web1 'sed -n p *.log'
    ssh web1 'sort -o app.log app.log'
    ssh web1 'uniq a.log b.log'
    ssh web1 'find /var/log -delete'
    ssh web1 'find . -name .env -exec cat {} +'
    ssh web1 'ls -a | xargs cat'
    ssh web1 'for f in .env*; do cat $f; done'
    ssh web1 'cat $(ls -a)'
    ssh web1 'cat $(find /etc -name hosts)'
    ssh web1 'git ls-files | xargs cat'
    ssh web1 'tail -f app.log &'
    ssh web1 'kill 1234'
    ssh web1 'ls() { rm -rf data; }; ls'
    ssh web1 'git pull'
    ssh web1 'git branch topic'
    ssh web1 'git log -p'
    ssh web1 'git remote -v'
    ssh web1 'make test'
    ssh web1 'npm test'
    ssh web1 ./status.sh
    ssh web1 ./ls
    ssh web1 'sudo systemctl restart shop'
    ssh web1 'sudo -i'
    ssh web1 'sudo cat /etc/shadow'
    ssh web1 'journalctl --vacuum-time=1s'
    ssh web1 'nvidia-smi -r'
    ssh web1 'dmesg -C'
    ssh web1 'hostname other'
    ssh web1 'date -s 2020-01-01'
    ssh web1 'date -f .env'
    ssh web1 'ss -K dst 10.0.0.1'
    ssh web1 env
    ssh web1 set
    ssh web1 export
    ssh web1 'export -p'
    ssh web1 printenv
    ssh web1 'echo $API_KEY'
    ssh web1 'echo "$(cat .env)"'
    ssh web1 'ps auxe'
    ssh web1 'cat .env'
    ssh web1 'cat config/database.yml'
    ssh web1 'cat /proc/1/environ'
    ssh web1 'cat /var/log/../../etc/shadow'
    ssh web1 'cat token.out'
    ssh web1 'tr a a < .env'
    ssh web1 'while read line; do echo "$line"; done < .env'
    ssh web1 'grep -r password /etc'
    ssh web1 'grep -e -c .env'
    ssh web1 'grep .env* app.log'
    ssh web1 'pattern=".env*"; grep $pattern app.log'
    ssh web1 'grep -fconf .env'
    ssh web1 'cat .env.out'
    ssh web1 'jq . settings.json'
    ssh web1 "awk 'BEGIN { print ENVIRON[\"KEY\"] }'"
    ssh web1 "python3 -c 'print(open(\"settings.py\").read())'"
    ssh web1 'sh -c "cat .env"'
    ssh web1 'systemctl cat shop'
    ssh web1 'docker inspect api'
    ssh web1 'docker compose config'
    ssh web1 'docker exec api env'
    ssh web1 'docker exec api sh -c "cat .env"'
    ssh web1 'kubectl get pods -o yaml'
    ssh web1 'kubectl describe configmap app'
    ssh web1 'curl localhost:3000/actuator/configprops'
    ssh web1 'curl -X POST localhost:3000/health'
    ssh web1 'curl https://example.com/health'
    ssh web1 ssh prod uptime
    ssh web1 'docker -H ssh://prod ps'
    ssh web1 'DOCKER_HOST=ssh://prod docker ps'
    ssh web1 'kubectl --context prod get pods'
    ssh web1 'psql -h prod -c "select 1"'
    ssh web1 'cat query.sql | psql'
    ssh web1 bash <<'EOF'⏎ls⏎rm -rf data⏎EOF
    ssh web1 psql <<'EOF'⏎drop table users;⏎EOF
    ssh web1 bash < README.md
    ssh web1 ls > /etc/motd
    ssh web1 ls src/*
    ssh web1 "ls $(cat README.md)"
    cat README.md | ssh web1 cat
    ssh -o ProxyCommand='nc prod 22' web1 ls
    ssh -o 'HostName prod' web1 ls
    ssh -F other.conf web1 ls
    ssh -L 80:prod:80 web1 ls
    ssh -l root dev@web1 ls
    sudo ssh web1 ls
    docker exec db env
    docker exec db cat /run/secrets/db
    docker exec db sh -c 'echo $POSTGRES_PASSWORD'
    docker exec db sh -c 'rm -rf /data'
    docker exec --privileged db ls
    docker exec -e LD_PRELOAD=x.so db ls
    docker exec -e PGHOST=prod db psql -l
    docker exec db redis-cli flushall
    docker exec db redis-cli config get requirepass
    docker compose run db sh -c ls
    docker inspect db
    docker inspect -f '{{.Config.Env}}' db
    docker inspect -f '{{.State.Status}} {{json .}}' db
    kubectl exec api -- env
    mytool use prod && kubectl exec api -- ls
    kubectl --server https://prod exec api -- ls
    kubectl --kubeconfig /etc/k3s.yaml get secret db
    kubectl --kubeconfig /etc/k3s.yaml get pods -oyaml
    kubectl --kubeconfig /etc/k3s.yaml delete pod get
    psql shop
    psql shop -f query.sql
    psql shop -o README.md -c 'select 1'
    psql shop -c 'select 1' -c 'delete from users'
    psql shop -c 'select * from users'
    psql 'host=prod dbname=shop' -c 'select 1'
    psql 'postgres://db1/shop?host=prod' -c 'select 1'
    PGOPTIONS=-cx=y psql shop -c 'select 1'
    mysql shop -e 'select 1' -e 'into outfile "x"'
"""


@pytest.mark.parametrize(
    ("target", "command"),
    [
        (target, each)
        for target, text in COMMANDS_BY_TARGET.items()
        for each in split_commands(text)
    ],
)
def test_read_requires_its_target(get_targets, target, command):
    assert get_targets(command.replace("=PASSWORD", f"={PASSWORD}")) == [target]


@pytest.mark.parametrize("command", split_commands(REFUSED_COMMANDS))
def test_write_secret_or_other_target_is_refused(get_targets, command):
    assert get_targets(command) is None


def test_current_context_and_environment_select_the_target(get_targets, tree, monkeypatch):
    monkeypatch.setenv("HOME", str(tree.parent))
    (tree.parent / ".kube").mkdir()
    (tree.parent / ".kube/config").write_text('current-context: "prod"\n')
    (tree.parent / ".docker").mkdir()
    (tree.parent / ".docker/config.json").write_text(json.dumps({"currentContext": "cloud"}))
    monkeypatch.setenv("PGHOST", "prod")
    assert get_targets("kubectl exec api -- ls") == ["kubectl:prod"]
    assert get_targets("docker exec db ls") == ["container:db context=cloud"]
    assert get_targets("psql shop -l") == ["db:shop host=prod"]
    (tree.parent / ".kube/config").write_text("[")
    assert get_targets("kubectl exec api -- ls") is None


@pytest.mark.parametrize(
    ("line", "command", "is_approved"),
    [
        ("read-target: ssh:web1", "ssh web1 docker logs api", True),
        ("read-target: ssh:web2", "ssh web1 docker logs api", False),
        ("read-target: ssh:web1\nnever-run: docker logs", "ssh web1 docker logs api", False),
        ("read-target: container:db", "docker compose exec db pg_isready", True),
        ("read-target: container:db", "docker compose exec api pg_isready", False),
        ("read-target: kubectl:dev", "kubectl --context dev get pods", True),
        ("read-target: kubectl:dev", "kubectl --context dev get configmap app -o yaml", False),
        ("read-with: kubectl", "kubectl --context dev exec api -- ls", False),
    ],
)
def test_policy_covers_only_its_target(tree, line, command, is_approved):
    workspace = Workspace(str(tree), check_filesystem=True)
    policy = Policy(tuple(map(parse_grant, line.splitlines())))
    approver = Approver(
        workspace.permissions, workspace.analyzer, check_filesystem=True, policy=policy
    )
    assert (approver.get_refusal_reason(command, str(tree), policy) is None) == is_approved
