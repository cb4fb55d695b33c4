"""The chain rule by hand on one weight, in both notations, beside what backward() finds.

The network is the 2-2-2 of Matt Mazur's "A Step by Step Backpropagation Example".
"""

from microbp import MLP, squared_error, steps

x, t = [0.05, 0.10], [0.01, 0.99]
net = MLP([2, 2, 2], seed=0)
net.set_weights([([[0.15, 0.20], [0.25, 0.30]], 0.35), ([[0.40, 0.45], [0.50, 0.55]], 0.60)])
hidden, output = net.layers

J = squared_error(net(x), t)
J.backward()
weight = hidden.neurons[0].w[0]  # from the first input to the first hidden unit

# By hand, on plain numbers.
y = hidden(x)[0].data
z = [z_p.data for z_p in net(x)]
w = [unit.w[0].data for unit in output.neurons]  # from that hidden unit to each output

print("Lecture: δ = −∂J/∂s, and z is the network's output")
delta_p = [(t[p] - z[p]) * z[p] * (1 - z[p]) for p in range(2)]
delta_q = sum(delta_p[p] * w[p] for p in range(2)) * y * (1 - y)
print(f"  δ_p = (t_p − z_p)·z_p(1 − z_p)      = {delta_p[0]:.9f}, {delta_p[1]:.9f}")
print(f"  δ_q = (Σ δ_p·w_qp)·y_q(1 − y_q)     = {delta_q:.9f}")
print(f"  ∂J/∂w_dq = −δ_q·x_d                 = {-delta_q * x[0]:.9f}")

print("Nielsen: δ = +∂C/∂z, and z is a unit's weighted input")
a1, a2, a3 = x, y, z
delta3 = [(a3[j] - t[j]) * a3[j] * (1 - a3[j]) for j in range(2)]
delta2 = sum(w[j] * delta3[j] for j in range(2)) * a2 * (1 - a2)
print(f"  BP1  δ³ = (a³ − y) ⊙ σ′(z³)         = {delta3[0]:.9f}, {delta3[1]:.9f}")
print(f"  BP2  δ²₁ = (Σ w³_j1·δ³_j)·σ′(z²₁)   = {delta2:.9f}")
print(f"  BP4  ∂C/∂w²₁₁ = δ²₁·a¹₁             = {delta2 * a1[0]:.9f}")

print(f"backward() finds                      = {weight.grad:.9f}")

for notation in ("lecture", "nielsen"):
    print(f"\nEvery weight, in {notation} notation:")
    print(steps(J, notation=notation).table(lr=0.5))
