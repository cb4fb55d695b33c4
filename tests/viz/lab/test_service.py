"""What the lab answers, and to whom."""

import json
import threading
from http.client import HTTPConnection

import pytest

from microbp import MLP, SGD, fit
from microbp.cli.main import main
from microbp.data.problems import sincos
from viz.lab.server import Server
from viz.lab.service import Lab


def ask(fields, lab=None, **request):
    request = {"ask": "show", "fields": fields} | request
    lab = lab or Lab()
    while (answer := json.loads(lab.answer(json.dumps(request)))).get("behind"):
        pass
    return answer


def test_a_run_in_slices_is_one_fit_and_can_be_gone_back_through():
    lab, fields = Lab(), {"task": "sincos", "sizes": "2-3-1", "seed": "4", "lr": "0.5"}
    for epochs in (1, 300, 2):
        net, problem = MLP([2, 3, 1], seed=4), sincos()
        optimizer = SGD(net.parameters(), 0.5, 0.6)
        fit(net, problem.X, problem.T, optimizer, epochs=epochs, batch_size=1, seed=4)
        shown = ask(fields, lab, update=625 * epochs, weights=True)["weights"]
        assert [float(w["value"]) for w in shown] == [w.data for w in net.parameters()]


def test_edits_reach_the_pass():
    answer = ask({"weight.1": "1/4", "x.0": "−3", "t.0": "1"}, weights=True)
    assert answer["weights"][1]["value"] == "0.25" and answer["caption"] == "Your own row"
    assert [x["value"] for x in answer["inputs"]] == ["-3.0", "0.95", "1.0"]
    answer = ask({"kind": "formula", "formula": "J = a * k^2", "let.k": "3", "let.gone": "1"})
    assert [(x["field"], x["value"]) for x in answer["inputs"]] == [
        ("let.a", "1.0"),
        ("let.k", "3.0"),
    ]


@pytest.mark.parametrize(
    "rows",
    [
        "0,0.5,1\n1,1.5,0",
        "a\tb\tt\r\n0\t0.5\t1\r\n\r\n1\t1.5\t0\r\n",
        "\ufeff0;0,5;1;\n1;1,5;0;",
        "  0   0.5  1\n1 1.5 0",
        '"0", "0.5", "1"\n1，1.5，0',
        "0\t0,5\t1\n1\t1,5\t0",
    ],
)
def test_pasted_rows_as_they_come(rows):
    answer = ask({"task": "pasted", "rows": rows})
    assert answer["outputs"]["points"] == [[0, 0.5, 1], [1, 1.5, 0]]


@pytest.mark.parametrize(
    ("sizes", "rows", "loss", "kind"),
    [
        ("1-3-1", "0 0.1\n1 0.7\n2 0.3", "squared_error", "curve"),
        ("2-1", "0 0 0.1\n0 1 0.7\n2 0 0.3", "squared_error", "surface"),
        ("2-3", "0 0 0\n0 1 2\n2 0 1", "softmax_cross_entropy", "regions"),
        ("2-1", "0 0 0\n0 1 1", "sigmoid_cross_entropy", "regions"),
        ("2-2-2", "0.05 0.1 0.01 0.7\n0 0 1 1", "squared_error", "against"),
        ("3-1", "1 1 1 1", "squared_error", "against"),
    ],
)
def test_each_kind_of_rows_has_its_chart(sizes, rows, loss, kind):
    fields = {"task": "pasted", "sizes": sizes, "rows": rows, "loss": loss}
    assert ask(fields, update=20)["outputs"]["kind"] == kind
    assert "<math" not in ask(fields, update=20, ask="step")["title"]


PASTED = {"task": "pasted"}


@pytest.mark.parametrize(
    ("fields", "field", "message"),
    [
        ({"kind": "formula", "formula": "J = w *"}, "formula", "^"),
        ({"kind": "formula", "formula": "__import__('os').getcwd()"}, "formula", ""),
        ({"kind": "formula", "let.w": "half"}, "let.w", "must be a number"),
        (PASTED | {"rows": "0 0 0\n0 l 1"}, "rows", "line 2: 'l' is not a number"),
        (PASTED | {"rows": "O 0 0\n0 1 1"}, "rows", "line 1: 'O'"),
        (PASTED | {"rows": "0 0 0\n\n0 1"}, "rows", "line 3 has 2"),
        (PASTED | {"rows": "0,,1"}, "rows", "line 1: ''"),
        (PASTED | {"rows": "1,234\t0\t0"}, "rows", "1234 or 1.234"),
        (PASTED | {"rows": "0 0"}, "rows", "2 inputs and then 1 target"),
        (PASTED | {"rows": "0 0 0\n" * 2001}, "rows", "limit is 2,000"),
        (PASTED, "rows", "paste some rows"),
        (PASTED | {"rows": "0 0 7", "loss": "sigmoid_cross_entropy"}, "loss", "from 0 to 1"),
        ({"loss": "softmax_cross_entropy"}, "loss", "one score"),
        ({"sizes": "2-999999999-999999999-1"}, "sizes", "takes 2,000"),
        ({"sizes": "2" + "-1" * 13}, "sizes", "12 layers"),
        ({"sizes": "3-2-1"}, "sizes", "2 inputs"),
        ({"sizes": "2-0-1"}, "sizes", "at least one"),
        ({"lr": "0,9"}, "lr", "decimal point"),
        ({"lr": "inf"}, "lr", "finite"),
        ({"momentum": "1"}, "momentum", "below 1"),
        ({"epochs": "1e99"}, "epochs", "1 to 1,000,000"),
        ({"weight.9": "1"}, "", "only 9"),
        ({"colour": "red"}, "", "no setting 'colour'"),
        ({"lr": 1}, "", "text"),
    ],
)
def test_a_mistake_names_its_field(fields, field, message):
    mistake = ask(fields)["mistake"]
    assert mistake["field"] == field and message in mistake["message"]


@pytest.fixture
def server():
    with Server(0, lambda server: None) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield running
        running.shutdown()


def send(server, path, key="", method="POST", **headers):
    connection = HTTPConnection(*server.server_address)
    body = '{"ask": "catalogue"}' if method == "POST" else None
    connection.request(method, path, body, {"Lab-Key": key} | headers)
    return (reply := connection.getresponse()).status, reply.read().decode()


def test_only_the_tab_with_the_key_is_answered(server):
    key = server.address.partition("key=")[2]
    assert server.server_address[0] == "127.0.0.1"
    assert (
        send(server, "/ask")[0]
        == send(server, "/ask", key)[0]
        == send(server, "/open", "é")[0]
        == 403
    )
    status, token = send(server, "/open", key)
    assert status == 200 and "lessons" in send(server, "/ask", token)[1]
    assert send(server, "/open", key)[0] == 403 and key not in server.address
    assert send(server, "/ask", token, Host="lab.example")[0] == 403


def test_only_the_pages_own_files_are_served(server):
    assert send(server, "/lab.js", method="GET")[0] == 200
    assert send(server, "/../server.py", method="GET")[0] == 404


def test_the_command_refuses_a_port_in_use_and_a_folder_in_use(server, tmp_path):
    with pytest.raises(SystemExit, match="cannot be used"):
        main(["lab", "--no-browser", "--port", str(server.server_port)])
    (tmp_path / "mine.txt").write_text("kept")
    with pytest.raises(SystemExit, match="there already"):
        main(["lab", "--export", str(tmp_path)])
    assert [path.name for path in tmp_path.iterdir()] == ["mine.txt"]
