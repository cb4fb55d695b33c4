"""An op of your own: define it, check its derivative, and train a network with it."""

from microbp import MLP, SGD, define_op, fit, gradcheck, load, sigmoid
from microbp.data.problems import xor


def swish_value(a):
    return a * sigmoid(a)


# A partial takes the op's inputs, then its output. The first try forgets the product rule.
slip = define_op("slip", swish_value, lambda a, y: sigmoid(a))
swish = define_op("swish", swish_value, lambda a, y: sigmoid(a) + y * (1 - sigmoid(a)))
for op in (slip, swish):
    check = gradcheck(op, 0.7)
    print(f"{op}: {check.verdict}\n{check}\n")

problem = xor()
net = MLP([2, 4, 1], activation=swish, output="sigmoid", seed=0)
history = fit(net, problem.X, problem.T, SGD(net.parameters(), lr=0.5, momentum=0.6), epochs=5000,
              batch_size=1, target_loss=problem.target_loss(problem.tolerance), seed=0)  # fmt: skip
print(f"{net} on XOR: {history}")

net.save("swish.json")  # the file names the op, so define it before you load the file
print("outputs after loading:", load("swish.json").predict(problem.X).ravel().round(2))
