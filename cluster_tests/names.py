"""In place of cluster DNS and kube-proxy: a Service's name resolves to its ready pod."""

import socket
import struct
import threading
from contextlib import contextmanager
from socketserver import BaseRequestHandler, ThreadingUDPServer

from node import core_api


def address_of(kubeconfig, namespace, service):
    named = f"metadata.name={service}"
    found = core_api(kubeconfig).list_namespaced_endpoints(namespace, field_selector=named).items
    subsets = [subset for endpoints in found for subset in endpoints.subsets or ()]
    return next((address.ip for subset in subsets for address in subset.addresses or ()), None)


@contextmanager
def name_server(kubeconfig, address):
    class Handler(BaseRequestHandler):
        def handle(self):
            query, connection = self.request
            labels, at = [], 12
            while length := query[at]:
                labels.append(query[at + 1 : at + 1 + length].decode())
                at += 1 + length
            question, record = query[12 : at + 5], b""
            found = labels[2:3] == ["svc"] and address_of(kubeconfig, labels[1], labels[0])
            if found and question.endswith(b"\0\1\0\1"):  # asks for an IPv4 address
                record = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(found)
            header = struct.pack("!5H", 0x8180 if found else 0x8183, 1, bool(record), 0, 0)
            connection.sendto(query[:2] + header + question + record, self.client_address)

    with ThreadingUDPServer((address, 53), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()
