"""DeepXi: a network estimates each bin's a priori SNR ξ, and a classical gain function turns ξ into a mask.

Nicolson and Paliwal, "Deep learning for minimum mean-square error approaches to speech enhancement", 2019.
"""
