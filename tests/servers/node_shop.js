// SPDX-License-Identifier: GPL-2.0
// A shop on Node. /loop/slow hashes on the loop, and /pool/slow in libuv's pool, which /pool/quick needs too.
'use strict';
const crypto = require('crypto');
const fs = require('fs');
const http = require('http');

const HASH = ['secret', 'salt', 400000, 64, 'sha512'];
const routes = {
	'/loop/slow': done => done(crypto.pbkdf2Sync(...HASH)),
	'/pool/slow': done => crypto.pbkdf2(...HASH, done),
	'/pool/quick': done => fs.stat('/', done),
};

http.createServer((request, response) => {
	(routes[request.url] || (done => done()))(() => response.end('ok'));
}).listen(Number(process.env.PORT), '127.0.0.1');
