import json
import random
import re
import string
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from allowminer.redaction import has_secret, mask_secrets

RANDOM_KEY = "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
HEX = "9fceb02d0ae598e95dc970b74767f19372d61af8"
JWT = "eyJ" + "FAKEFAKE.FAKEFAKE.FAKE"

# Each secret is enclosed in « and ».
COMMANDS = [
    *(
        template.replace("KEY", f"«{key}»")
        for key in (RANDOM_KEY[:20], HEX[:32], "0f8fad5b-d9cb-469f-a165-70867728950e")
        for template in (
            "curl localhost:3000/bot/KEY/status",
            "curl https://api.example/v3/KEY.json",
            "curl $BASE/hooks/KEY",
            "snyk auth KEY",
            "git push https://KEY@github.example/shop",
            "acme run KEY",
            "echo KEY>notes.txt",
            "git show $(acme KEY)",
            "./bin/acme -k KEY",
            "./bin/acme -kKEY",
            "echo KEY > notes",
            "cat > notes <<END\nKEY\nEND",
            "git config acme.license KEY",
            "git show HEAD && acme KEY",
            "acme --refresh KEY",
            """acme '{"a": ["KEY"]}'""",
            "Connect-Acme -Value KEY",
        )
    ),
    "acme '«q7Z!k2#Lw9^xT4%mB8»'",
    "security unlock-keychain -p «FAKE» login.keychain",
    "echo «FAKE» > .api_token",
    "DB_PSW=«FAKE» pytest",
    f"STRIPE_SK=«{RANDOM_KEY}» SUPABASE_SERVICE_ROLE='«{RANDOM_KEY}==»' npm test",
    f"X=«{HEX}» Y=«{HEX[:32]}» make",
    "export X=«q7Zk2-Lw9_xT4mB8vR1c»",
    "HEROKU=«0f8fad5b-d9cb-469f-a165-70867728950e» make",
    f"$env:SK = '«{RANDOM_KEY}»'",
    f"app --sk «{RANDOM_KEY}» --role=«{RANDOM_KEY}» -Dx.y=«{RANDOM_KEY}»",
    f"curl -H 'X-Shop: «{RANDOM_KEY}»' localhost",
    "fly secrets set X=«FAKE» 'Y=«two words»' Z='«FAKE»' -a shop",
    "vault kv put secret/shop db=«FAKE»",
    "doppler secrets set X «FAKE»",
    "kubectl create secret generic x --from-literal=db=«FAKE» --from-literal a=«FAKE»",
    "aws secretsmanager create-secret --name db --secret-string «FAKE»",
    "aws ssm put-parameter --name db --value «FAKE»",
    "https:/sam:«FAKE»@host.example/a",
    f"mvn verify -Dsonar.login=«{RANDOM_KEY}»",
    "app postgresql+asyncpg://app:«ab/FAKE»@h",
    "app mysql+pymysql://app:«12/FAKE»@h",
    "app clickhouse://app.1:«a:b/FAKE»@h/x",
    """psql -c "alter user app password '«FAKE»'" """,
    """psql -c "create role app nosuperuser password '«FAKE»'" """,
    "echo «FAKE» | gh auth login --with-token",
    "echo «FAKE» | npm login",
    "echo «FAKE» | vault login -",
    "echo «FAKE» | acme login --with-api-key",
    "echo «FAKE» | gpg --batch --passphrase-fd 0 -d notes.gpg",
    r"printf '%s\n' «FAKE» | tr -d x | gh auth login --with-token",
    "gh auth login --with-token <<'END'\n«FAKE»\nEND",
    "mysql -u app -p«FAKE»",
    "mysql -u app -p'«two words»' shop",
    "mysql -e 'select 1; select 2' -p«FAKE»",
    "docker exec db mysqldump -uroot -p«FAKE» shop > out.sql",
    "mysql -u app \\\n  -p«FAKE» shop",
    "mysql --password=«FAKE» shop",
    "mongosh -u app -p «FAKE»",
    "redis-cli -a «FAKE» ping",
    "sqlcmd -S db -U sa -P '«Fa;ke!»'",
    "sshpass -p «FAKE» ssh -p 2222 host",
    "docker login -u me -p «FAKE» && mkdir -p out",
    "echo «FAKE» | docker login -u me --password-stdin",
    "echo '«FAKE»' | sudo -S ls",
    "curl -u sam:«FAKE» localhost",
    "curl -su 'sam:«FA KE»' localhost",
    "curl --user=sam:«FAKE» localhost",
    "http -a sam:«FAKE» localhost",
    "smbclient //host/share -U sam%«FAKE»",
    "htpasswd -b users sam «FAKE»",
    "redis-cli AUTH «FAKE»",
    "mysql -p«123» shop",
    "APP_SECRET_FOR_CI=«FAKE» make",
    "curl -H 'Authorization: SSWS «FAKE»' -H 'X-Auth: «FAKE»' localhost",
    "psql postgres://app:«Fa/ke+»@db.example/x",
    "git push https://x-access-token:«FAKE»@git.example/x",
    "vault login «FAKE»",
    f"cargo login «{RANDOM_KEY}»",
    f"ngrok config add-authtoken «{RANDOM_KEY}»",
    "twine upload -u __token__ -p «FAKE» dist/a.whl",
    "cypher-shell -u neo4j -p «FAKE»",
    f"dotnet nuget push a.nupkg -k «{RANDOM_KEY}»",
    "dotnet user-secrets set 'Db:Password' '«FAKE»'",
    "openssl enc -aes-256-cbc -k «FAKE» -in a",
    f"vercel deploy -t «{RANDOM_KEY}»",
    "git config --global sendemail.smtpPassword «FAKE»",
    "sqlplus app/«FAKE»@db",
    f"curl -u «{RANDOM_KEY}»: localhost",
    "ConvertTo-SecureString '«FAKE»' -AsPlainText -Force",
    "sudo -S ls <<< «FAKE»",
    'docker login --password-stdin <<< "«FAKE»"',
    "echo «FAKE» | gh secret set DEPLOY",
    "echo '«FAKE»' | npx wrangler secret put DEPLOY",
    'printf "«FAKE»" | vercel env add DEPLOY production',
    "echo '«app:FAKE»' | sudo chpasswd",
    "curl -d 'user[name]=sam&user[password]=«FAKE»' localhost",
    "curl -d 'user%5Bpassword%5D=«FAKE»' localhost",
    """python -c "run(['app', '--token', '«FAKE»'])" """,
    """python -c "get(url, auth=('sam', '«FAKE»'))" """,
    "ADMINPASS=«FAKE» ROOTPW=«FAKE» make",
    "gh secret set DEPLOY --body «FAKE»",
    "deploy --token «FAKE» --api-key=«FAKE» --client-secret '«FAKE»'",
    "keytool -list -storepass «FAKE»",
    "openssl rsa -passin pass:«FAKE»",
    "mvn -Ddb.password=«FAKE» test",
    "aws configure set aws_secret_access_key «FAKE»",
    "npm config set //registry.example/:_authToken «FAKE»",
    "PGPASSWORD=«FAKE» psql",
    "MYSQL_PWD=«1234» mysql",
    "DB_PASS=«a,b}c» make",
    "DB_PASS='«$uper(b)»' make",
    "DB_PASS='«it'\\''s»' make",
    'export GITHUB_TOKEN="«FAKE»"; gh pr list',
    "export STRIPE_KEY=«FAKE»&&make",
    "SECRET_KEY_BASE=«FAKE» rails s",
    "AWS_SECRET_ACCESS_KEY=«/Fa+ke/Fake=» aws s3 ls",
    "echo ${DB_PASSWORD:-«FAKE»}",
    "$env:API_KEY = '«FAKE»'",
    "cd api\nTOKEN=«FAKE» make",
    'docker run -e "POSTGRES_PASSWORD=«two words»" postgres',
    'bash -c "PGPASSWORD=«FAKE» psql"',
    "kubectl create secret generic db --from-literal=password=«FAKE»",
    'curl -H "Authorization: Bearer «FAKEFAKE»" localhost:9',
    "curl -H 'authorization: Basic «RkFLRQ==»' localhost",
    "curl -H 'Authorization: token «FAKE»' localhost",
    "curl -H X-API-Key:«FAKE» localhost",
    "curl -H 'PRIVATE-TOKEN: «FAKE»' localhost",
    "curl -H 'Cookie: sid=«FAKE»; theme=«dark»' localhost",
    "curl -b 'sid=«FAKE»' localhost",
    "psql postgres://app:«FAKE»@db.example/x",
    "redis-cli -u redis://:«FA@KE»@localhost",
    f"git clone https://«{RANDOM_KEY}»@git.example/x",
    "curl 'https://api.example/x?page=2&access_token=«FAKE»&q=a'",
    f"curl https://api.example/x?key=«{RANDOM_KEY}»",
    f"curl https://hooks.slack.com/services/«T0/B0/{RANDOM_KEY}»",
    "app --dsn 'Server=db;User Id=sa;Password=«FAKE»;Encrypt=no'",
    """curl -d '{"password":"«FAKE»"}' localhost:9/login""",
    """curl -d '{"user": "sam", "newPassword": "«two words»", "n": 1}' localhost""",
    r"""curl -d "{\"apiKey\":\"«FAKE»\"}" localhost""",
    "curl -d 'user=sam&password=«FAKE»&next=1' localhost",
    """node -e "login({user: 'sam', password: '«FAKE»'})" """,
    """python -c "os.environ['API_TOKEN'] = '«FAKE»'" """,
    "cat > db.yml <<END\ndb:\n  password: «FAKE»\nEND",
    """psql -c "ALTER USER app PASSWORD '«FAKE»'" """,
    """mysql -e "create user app identified by '«FAKE»'" """,
    "echo '-----BEGIN RSA PRIVATE "
    + "KEY-----\n«RkFLRQ\nRkFLRQ==»\n-----END RSA PRIVATE KEY-----'",
    f'T="«{JWT}»"',
    *(
        f"use «{prefix}{RANDOM_KEY}» here"
        for prefix in (
            "ghp_",
            "github_pat_",
            "glpat-",
            "sk-",
            "sk-ant-",
            "sk_live_",
            "xoxb-1",
            "AIza",
            "npm_",
            "hf_",
        )
    ),
    "use «" + "AKIA" + "FAKEFAKEFAKE1234»",
]

COMMANDS_WITHOUT_SECRETS = [
    "git status",
    f"git -c color.ui=never log --format='%h|%s' {HEX}",
    "kubectl logs web-7d9f8b6c5d-x2k4p",
    f"git -C web diff --stat {HEX}..{HEX[::-1]} -- src",
    f"gh api repos/acme/shop/commits/{HEX}",
    f"echo actions/checkout@{HEX}",
    "cat ~/.claude/projects/shop/0f8fad5b-d9cb-469f-a165-70867728950e.jsonl",
    "cat migrations/a1b2c3d4e5f6_add_users.py",
    "curl https://d1nnr11ynt1xgn.cloudfront.net/Instruction%20Manual%20V2a.pdf",
    "grep -rn 'DocGenException|unacknowledged|HTTPException|list2cmdline' src",
    f"GIT_COMMIT={HEX} BASE={HEX} C={HEX[:12]} make",
    f"git show {HEX} && gh run list --commit {HEX}",
    f"docker run app@sha256:{HEX}",
    f"OUT=/tmp/build-{RANDOM_KEY} IN=fixtures/{HEX}.json make",
    "RUN_ID=0f8fad5b-d9cb-469f-a165-70867728950e make",
    "MODEL=claude-3-5-sonnet-20241022 TARGET=x86_64-unknown-linux-gnu AT=20270104T120000Z make",
    "DJANGO_SETTINGS_MODULE=config.settings.production NAME=internationalization make",
    "mvn -Dtest=OAuth2ClientHttpRequestTest --filter TestParseHTTP2FrameWithV6Address",
    "fly secrets set X=$VALUE --app=shop",
    "kubectl create configmap x --from-literal=mode=fast",
    "curl http://localhost:3000/users/sam@host.example http://[::1]:80/a@b",
    "mkdir -p x",
    "mysql -u app -p shop",
    "mysql -u app -p$DB_PASSWORD",
    "mysql -P3306 shop; mkdir -pv out",
    "docker run --name mongo -p 27017:27017 mongo",
    "docker run -u 1000:1000 alpine",
    "docker login --password-stdin registry.example",
    "echo $TOKEN | docker login --password-stdin",
    "gh auth status --show-token",
    "gh auth status --show-token github.com",
    "gh auth token",
    'grep -rn -e "--token" src',
    "cargo login --registry ours",
    "git config credential.helper store",
    "git config --get user.password",
    "dotnet user-secrets list",
    "curl -u sam: localhost",
    "gh secret set DEPLOY < key.txt",
    "echo $KEY | gh secret set DEPLOY",
    "ConvertTo-SecureString -String $text",
    """python -c "run(['app', '--token', '--verbose'], ['token', 'expiry'])" """,
    "psql --no-password shop",
    "app --password --verbose",
    "app --token-file token.txt --key server.pem",
    "app --token $TOKEN",
    'app --token "${TOKEN}"',
    'app --token "$(cat token)"',
    "app --token `cat token`",
    "app --token <your-token>",
    "app --token %TOKEN%",
    "MAX_TOKENS=5 app --max-tokens 4096",
    "TOKENIZERS_PARALLELISM=false python train.py",
    "TOKEN_LIMIT=100000 CACHE_KEY=v2 BYPASS=always app",
    "GITHUB_TOKEN= gh pr list",
    'GITHUB_TOKEN="" gh pr list',
    "PWD=/home/sam/x GOOGLE_APPLICATION_CREDENTIALS=key.json app",
    "SSH_AUTH_SOCK=/tmp/agent.12 GIT_ASKPASS=echo git fetch",
    "pytest -k test_token",
    "pytest tests/test_token.py::test_password -q",
    "npm run token:refresh",
    'git commit -m "fix token: handle expiry"',
    'echo "PASS: all good"',
    'grep -rn "password=" src "lib"',
    "grep -E 'token=[a-z]+' log",
    'curl -H "Authorization: Bearer $TOKEN" localhost',
    'curl -u "$USER:$PASS" localhost',
    "curl -u sam localhost",
    'curl -H "Cookie: sid=$SID" localhost',
    """curl -d '{"password":"'$PW'","token":"","secret":null}' localhost""",
    "curl http://localhost:3000?email=sam@host.example",
    "psql postgres://app:$PW@db.example/x",
    "git clone ssh://git@git.example:22/x",
    "git checkout -b task-0123456789abcdef0123456789",
    "sort --key=2 data",
    "docker build --secret id=npm,src=.npmrc .",
    'python -c "token = get_token()"',
    "grep 'BEGIN PRIVATE KEY-----' key.pem",
]


def as_rule(command):
    return "Bash(" + command.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)") + ")"


def as_diff_line(text):
    return f"-      {json.dumps(text, ensure_ascii=False)},"


ENCODERS = {
    "command": lambda command: command,
    "rule": as_rule,
    "colon rule": lambda command: as_rule(command + ":*"),
    "star rule": lambda command: as_rule(command + " *"),
    "diff line": lambda command: as_diff_line(as_rule(command)),
    "diff line of a colon rule": lambda command: as_diff_line(as_rule(command + ":*")),
}


def assert_masked(marked):
    text, masked = re.sub("[«»]", "", marked), re.sub("«[^»]*»", "<secret>", marked)
    assert mask_secrets(text) == masked
    assert has_secret(text) == (masked != text)
    assert not has_secret(masked)


@pytest.mark.parametrize("command", COMMANDS + COMMANDS_WITHOUT_SECRETS)
def test_masks_the_secret_and_nothing_else_however_it_is_quoted(command):
    for encode in ENCODERS.values():
        assert_masked(encode(command))


@pytest.mark.parametrize(
    "text",
    [
        """Bash(curl -d ''{""password"":""«FAKE»""}'' localhost)""",
        """Bash(curl -H ""Authorization: Bearer «FAKE»"" localhost)""",
        """Bash(mysql -p''«FAKE»'':*)""",
        """Bash(TOKEN="«FAKE»:*)""",
        f'     "STRIPE_SK": "«{RANDOM_KEY}»",',
        '+    "ANTHROPIC_API_KEY": "«FAKE»",',
        '     "env": {"DB_PASSWORD": "«FAKE»", "DEBUG": "1"}',
        '     "headers": {"Authorization": "Bearer «FAKE»"}',
        '     "args": ["--api-key", "«FAKE»", "--port", "80"]',
        '     "apiKeyHelper": "~/bin/key.sh",',
        '     "apiKeyHelper": "echo «FAKE»",',
        f'     "awsAuthRefresh": "acme «{RANDOM_KEY}»",',
        f"mcp__acme__fetch(project:«{RANDOM_KEY}»)",
        "mcp__0f8fad5b-d9cb-469f-a165-70867728950e__get_issue",
        '     "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "32000",',
        "Bash(export TOKEN=*)",
        "Bash(mysql -p*)",
        "Bash(mysql -p:*)",
        "Bash(docker login -p *)",
        "Bash(curl -u:*)",
        "Bash(app --password:*)",
        'Bash(curl -H "Authorization: Bearer *)',
        'Bash(curl -H "Authorization: Bearer:*)',
        "Read(./secrets/**)",
        "mcp__vault__get_secret",
    ],
)
def test_rules_and_settings(text):
    assert_masked(text)


@pytest.mark.parametrize(
    ("full_command", "part", "expected"),
    [
        ("echo FAKE | gh auth login --with-token", "echo FAKE", "echo <secret>"),
        ("echo 'FAKE words' | sudo -S ls", "`FAKE` is unknown", "`<secret>` is unknown"),
        ("echo in | sudo -S install", "echo in; install", "echo <secret>; install"),
        ("echo FAKE | wc", "echo FAKE", "echo FAKE"),
    ],
)
def test_a_part_is_masked_using_the_full_command(full_command, part, expected):
    assert mask_secrets(part, full_command) == expected


@pytest.mark.parametrize(
    "alphabet",
    [
        string.hexdigits[:16],
        string.ascii_lowercase + string.digits,
        string.ascii_letters + string.digits,
        string.ascii_letters + string.digits + "+/",
        string.ascii_letters + string.digits + "-_",
    ],
)
@pytest.mark.parametrize("template", ["X={} make", "acme '{}' list"])
def test_generated_keys_are_found_in_any_position(alphabet, template):
    generator = random.Random(1)
    keys = ["".join(generator.choices(alphabet, k=32)) for _ in range(300)]
    expected = template.format("<secret>")
    assert sum(mask_secrets(template.format(key)) == expected for key in keys) >= 297


@pytest.mark.parametrize(
    ("symbols", "min_count"), [("!@#$%^&*", 288), (string.punctuation.replace("'", ""), 250)]
)
@pytest.mark.parametrize("template", ["X='{}' make", "Bash(acme login '{}':*)"])
def test_generated_passwords_with_symbols_are_found(symbols, min_count, template):
    generator = random.Random(1)
    alphabet = string.ascii_letters + string.digits + symbols
    passwords = ["".join(generator.choices(alphabet, k=16)) for _ in range(300)]
    expected = template.format("<secret>")
    assert sum(mask_secrets(template.format(each)) == expected for each in passwords) >= min_count


@pytest.mark.parametrize(
    "text",
    [
        "grep -E '^[A-Za-z0-9_]+$' a.txt",
        r"grep 'DISPLAY\|dbus\|DBUS' a.txt",
        r"grep -P '^\S+\s\d{2}\W\b' a.txt",
        "date '+%Y-%m-%dT%H:%M:%SZ'",
        "git log '--format=%H|%an|%aI|%D'",
        "git log a598a11ec~1..HEAD",
        '"Edit(/x/UI/DB/**)"',
    ],
)
def test_patterns_and_formats_are_no_passwords(text):
    assert mask_secrets(text) == text


def test_masks_all_of_a_long_secret():
    assert_masked(f"TOKEN=«{RANDOM_KEY * 500}» app --password '«{RANDOM_KEY * 500}»'")


@pytest.mark.parametrize(
    "fragment",
    [
        "token=",
        "key=",
        'token="',
        "token=$(",
        "token=/tmp/",
        "mysql ",
        "curl -u ",
        "://a:",
        "eyJ",
        "sk-",
        "\\",
        "echo ",
        "--password-stdin ",
        "auth=('",
        "a=",
        "secrets set ",
        "create user ",
        f"git show {HEX} ",
        f"{RANDOM_KEY}/bot/",
    ],
)
def test_finishes_on_long_repetitive_text(fragment):
    assert mask_secrets("sudo -S token " + fragment * 5000).startswith("sudo -S token ")


@given(
    st.lists(
        st.sampled_from(
            [*"\"'\\ \n=:()*$a1", "token", "mysql -p", "curl -u", "--password", "://", "@"]
        )
    )
)
def test_changes_text_exactly_when_it_has_a_secret(pieces):
    text = "".join(pieces)
    assert (mask_secrets(text) != text) == has_secret(text)


@pytest.mark.parametrize("word", ["a" * 39, "x" * 39, "Q" * 39, "a1" * 20, "xQ7" * 13])
def test_a_word_with_few_distinct_characters_is_not_random(word):
    assert not has_secret(f"acme run {word}")
    assert mask_secrets(f"acme --password {word}1") == "acme --password <secret>"
    assert mask_secrets(f"acme run {word * 10}{RANDOM_KEY}") == "acme run <secret>"


def test_imports_no_library_but_re():
    code = (
        "import re, sys, allowminer; old = set(sys.modules); import allowminer.redaction; "
        "print(*set(sys.modules) - old)"
    )
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in imported if not name.startswith("allowminer.")] == []
